"""An ADK agent whose tools are behind Chokepoint. Usage: adk_agent.py MODEL QUESTION

It needs google-adk, with mcp 1.x.
"""

import asyncio
import os
import sys

from chokepoint_auth import Chokepoint, explain
from google.adk.agents import LlmAgent
from google.adk.runners import InMemoryRunner
from google.adk.tools.mcp_tool.mcp_session_manager import StreamableHTTPConnectionParams
from google.adk.tools.mcp_tool.mcp_toolset import McpToolset


def answer_refusal(tool: object, args: object, tool_context: object, error: Exception) -> dict[str, str] | None:
    """For the releases of ADK that raise a tool's error. The others show it to the model themselves."""
    text = explain(error)
    return {"error": text} if text else None


async def ask(chokepoint: Chokepoint, model: str, question: str) -> None:
    issues = McpToolset(
        connection_params=StreamableHTTPConnectionParams(
            url=chokepoint.url("issues"), httpx_client_factory=chokepoint.http_client
        ),
        header_provider=chokepoint.headers,
    )
    agent = LlmAgent(name="issues_agent", model=model, tools=[issues], on_tool_error_callback=answer_refusal)
    try:
        await InMemoryRunner(agent=agent).run_debug(question)
    finally:
        await issues.close()


if __name__ == "__main__":
    person = Chokepoint(os.environ["CHOKEPOINT_KEY"], lambda: os.environ["CHOKEPOINT_SUBJECT_TOKEN"])
    asyncio.run(ask(person, model=sys.argv[1], question=sys.argv[2]))
