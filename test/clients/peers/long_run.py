"""One session of Python's mcp with server.py, through all that can happen in a long run."""

import asyncio
import os

import httpx
from chokepoint_auth import Chokepoint
from mcp import ClientSession, types
from mcp.client.streamable_http import streamable_http_client

token_action = "brief-token"
heard: list[object] = []


def control(action: str) -> str:
    return httpx.get(f"{os.environ['CONTROL']}/{action}", timeout=None).raise_for_status().text


async def elicited(*_):
    return types.ElicitResult(action="accept", content={"value": "alice"})


async def sampled(*_):
    return types.CreateMessageResult(role="assistant", model="scripted", content={"type": "text", "text": "Hello"})


async def hear(message, *_):
    heard.append(type(message.root) if isinstance(message, types.ServerNotification) else message)


async def until(done) -> None:
    async with asyncio.timeout(60):
        while not await done():
            await asyncio.sleep(0.05)


async def check_features(session: ClientSession) -> None:
    names, cursor = [], None
    while cursor or not names:
        page = await session.list_tools(params=types.PaginatedRequestParams(cursor=cursor))
        names, cursor = names + [tool.name for tool in page.tools], page.nextCursor
    assert names == ["count", "ask", "announce"], names
    assert [template.name for template in (await session.list_resource_templates()).resourceTemplates] == ["payments"]
    assert (await session.read_resource("docs://payments/refunds")).contents[0].text == "text of refunds"
    assert [prompt.name for prompt in (await session.list_prompts()).prompts] == ["triage"]
    assert (await session.get_prompt("triage")).messages[0].content.text == "Triage this."
    assert (await session.call_tool("ask", progress_callback=hear)).content[0].text == "Hello, alice"
    assert 1 in heard, heard


async def check_long_run(session: ClientSession, chokepoint: Chokepoint, first_token: str) -> None:
    global token_action

    async def call(tool: str) -> str:
        result = await chokepoint.answer(lambda: session.call_tool(tool))
        return "".join(part.text for part in result.content)

    async def stream_is_open() -> bool:
        await call("announce")
        return types.ResourceListChangedNotification in heard

    async def tools_changed() -> bool:
        return types.ToolListChangedNotification in heard

    async def denied() -> bool:
        return (await call("count")).startswith("Access denied. Reference ")

    assert await call("count") == "1"
    assert (await call("secret")).startswith("Access denied. Reference ")

    token_action = "token"
    await asyncio.to_thread(control, f"await-expiry?token={first_token}")
    assert await call("count") == "2"
    await until(stream_is_open)

    await asyncio.to_thread(control, "grant-everything")
    await until(tools_changed)
    assert await call("secret") == "secret"

    await asyncio.to_thread(control, f"replace-key?token={chokepoint.token()}")
    assert await call("count") == "3"

    await asyncio.to_thread(control, "revoke")
    await until(denied)


async def main() -> None:
    chokepoint = Chokepoint(os.environ["CHOKEPOINT_KEY"], lambda: control(token_action))
    first_token = chokepoint.token()
    callbacks = {"elicitation_callback": elicited, "sampling_callback": sampled, "message_handler": hear}
    async with (
        chokepoint.http_client() as http,
        streamable_http_client(chokepoint.url("docs"), http_client=http) as (read, write, _),
        ClientSession(read, write, **callbacks) as session,
    ):
        assert (await session.initialize()).instructions == "Read the docs first."
        await check_features(session)
        await check_long_run(session, chokepoint, first_token)


asyncio.run(main())
