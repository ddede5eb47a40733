"""A stateful FastMCP server. It prints its URL."""

import os
import socket
import sys
import threading

import uvicorn
from fastmcp import Context, FastMCP
from mcp.types import ResourceListChangedNotification, ServerNotification

mcp = FastMCP("docs", instructions="Read the docs first.", list_page_size=2)


@mcp.tool
async def count(ctx: Context) -> int:
    calls = (await ctx.get_state("calls") or 0) + 1
    await ctx.set_state("calls", calls)
    return calls


@mcp.tool
def secret() -> str:
    return "secret"


@mcp.tool
async def ask(ctx: Context) -> str:
    await ctx.report_progress(1, 2)
    name = await ctx.elicit("Who?", str)
    return f"{(await ctx.sample('Greet.')).text}, {name.data}"


@mcp.tool
async def announce(ctx: Context) -> None:
    """Sends a notification on the session's standing stream."""
    await ctx.session.send_notification(ServerNotification(ResourceListChangedNotification()))


for team in ["payments", "secret"]:
    mcp.resource(f"docs://{team}/{{page}}", name=team)(lambda page: f"text of {page}")
for name in ["secret", "triage"]:
    mcp.prompt(name=name)(lambda: "Triage this.")


def exit_with_the_test() -> None:
    sys.stdin.read()
    os._exit(0)


listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
threading.Thread(target=exit_with_the_test, daemon=True).start()
uvicorn.Server(uvicorn.Config(mcp.http_app(), log_level="warning")).run(sockets=[listener])
