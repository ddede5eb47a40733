"""Lists and calls tools through Chokepoint with the MCP SDK alone."""

import asyncio
import os
from functools import partial

from chokepoint_auth import Chokepoint
from mcp import ClientSession
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent


async def main() -> None:
    chokepoint = Chokepoint(os.environ["CHOKEPOINT_KEY"], lambda: os.environ["CHOKEPOINT_SUBJECT_TOKEN"])
    async with (
        chokepoint.http_client() as http,
        streamable_http_client(chokepoint.url("issues"), http_client=http) as (read, write, _),
        ClientSession(read, write) as session,
    ):
        await session.initialize()
        print("tools:", *(tool.name for tool in (await session.list_tools()).tools))
        for tool in ("delete_repo", "list_issues"):
            result = await chokepoint.answer(partial(session.call_tool, tool, {"repo": "payments"}))
            print(f"{tool}:", *(part.text for part in result.content if isinstance(part, TextContent)))


if __name__ == "__main__":
    asyncio.run(main())
