"""A FastMCP server that verifies Chokepoint's token.

It prints its URL, and then reads an McpServer's status.upstreamToken as one line of JSON. It writes
the headers and body of every request to the file that its argument names.
"""

import json
import os
import socket
import sys
import threading
from typing import Any

import uvicorn
from fastmcp import FastMCP
from fastmcp.server.auth.providers.jwt import JWTVerifier
from fastmcp.server.dependencies import get_access_token
from starlette.types import Message, Receive, Scope, Send

listener = socket.create_server(("127.0.0.1", 0))
print(f"http://127.0.0.1:{listener.getsockname()[1]}/mcp", flush=True)
expected = json.loads(sys.stdin.readline())

mcp = FastMCP(
    "issues",
    auth=JWTVerifier(
        jwks_uri=expected["jwksURL"], issuer=expected["issuer"], audience=expected["audience"], algorithm="ES256"
    ),
)


@mcp.tool
def whoami() -> dict[str, Any]:
    """Say whom the server is working for."""
    token = get_access_token()
    assert token is not None
    return {"sub": token.claims["sub"], "act": token.claims["act"]["sub"], "token": token.token}


@mcp.tool
def delete_repo(repo: str) -> str:
    """Delete a repository."""
    return f"Deleted {repo}"


app = mcp.http_app()


def record(data: object) -> None:
    with open(sys.argv[1], "a") as log:
        print(data, file=log)


async def recording_app(scope: Scope, receive: Receive, send: Send) -> None:
    async def recording_receive() -> Message:
        message = await receive()
        record(message.get("body"))
        return message

    record(scope.get("headers"))
    await app(scope, recording_receive, send)


def exit_with_the_test() -> None:
    sys.stdin.read()
    os._exit(0)


threading.Thread(target=exit_with_the_test, daemon=True).start()
uvicorn.Server(uvicorn.Config(recording_app, log_level="warning")).run(sockets=[listener])
