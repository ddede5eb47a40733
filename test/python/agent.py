"""An agent in plain Python, with nothing of Chokepoint's but its key file.

It reads a person's token on standard input, exchanges it once, calls each server with that one
access token, and prints what happened as JSON.
"""

import asyncio
import json
import sys
import time
import uuid
from typing import Any

import httpx
import jwt
import requests
from mcp import ClientSession, McpError
from mcp.client.streamable_http import streamable_http_client

with open("issues-agent.chokepoint.json") as key_file:
    agent = json.load(key_file)


def exchange_token(person_token: str) -> str:
    now = int(time.time())
    assertion = jwt.encode(
        {
            "iss": agent["client_id"],
            "sub": agent["client_id"],
            "aud": agent["token_endpoint"],
            "jti": str(uuid.uuid4()),
            "iat": now,
            "exp": now + 60,
        },
        jwt.PyJWK(agent["private_key"]).key,
        algorithm="ES256",
        headers={"kid": agent["kid"]},
    )
    response = requests.post(
        agent["token_endpoint"],
        data={
            "grant_type": "urn:ietf:params:oauth:grant-type:token-exchange",
            "subject_token": person_token,
            "subject_token_type": "urn:ietf:params:oauth:token-type:access_token",
            "client_id": agent["client_id"],
            "client_assertion_type": "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
            "client_assertion": assertion,
        },
    )
    response.raise_for_status()
    return response.json()["access_token"]


async def visit(url: str, token: str) -> dict[str, Any]:
    async with (
        httpx.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60) as http,
        streamable_http_client(url, http_client=http) as (read, write, _),
        ClientSession(read, write) as session,
    ):
        await session.initialize()
        seen: dict[str, Any] = {"tools": [tool.name for tool in (await session.list_tools()).tools]}
        try:
            await session.call_tool("delete_repo", {"repo": "payments"})
        except McpError as denial:
            seen["denial"] = denial.error.model_dump()
        # The session goes on after a denial.
        seen["whoami"] = (await session.call_tool("whoami", {})).structuredContent
        return seen


async def main() -> None:
    token = exchange_token(sys.stdin.read().strip())
    servers = {name: await visit(url, token) for name, url in agent["servers"].items()}
    json.dump({"accessToken": token, "servers": servers}, sys.stdout)


asyncio.run(main())
