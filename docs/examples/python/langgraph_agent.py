"""A LangGraph agent whose tools are behind Chokepoint. Usage: langgraph_agent.py PROVIDER:MODEL QUESTION

It needs langchain, langchain-mcp-adapters and the model's package.
"""

import asyncio
import os
import sys

from chokepoint_auth import Chokepoint
from langchain.agents import create_agent
from langchain_mcp_adapters.client import MultiServerMCPClient


async def ask(chokepoint: Chokepoint, model: str, question: str) -> str:
    client = MultiServerMCPClient(
        {
            "issues": {
                "transport": "streamable_http",
                "url": chokepoint.url("issues"),
                "httpx_client_factory": chokepoint.http_client,
            },
        },
        # Without it, a denial is an exception that ends the run.
        tool_interceptors=[chokepoint.interceptor],
    )
    agent = create_agent(model, await client.get_tools())
    state = await agent.ainvoke({"messages": [{"role": "user", "content": question}]})
    return str(state["messages"][-1].text)


if __name__ == "__main__":
    person = Chokepoint(os.environ["CHOKEPOINT_KEY"], lambda: os.environ["CHOKEPOINT_SUBJECT_TOKEN"])
    print(asyncio.run(ask(person, model=sys.argv[1], question=sys.argv[2])))
