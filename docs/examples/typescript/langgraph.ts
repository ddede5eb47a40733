// A LangGraph agent whose tools are behind Chokepoint. It shows the model a denial as the tool's answer.
import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { MCPAdapter } from "@langchain/mcp-adapters";
import { createAgent } from "langchain";
import type { Chokepoint } from "./chokepoint.ts";

export async function ask(chokepoint: Chokepoint, model: string | BaseChatModel, question: string): Promise<string> {
  const adapter = new MCPAdapter({ servers: { issues: { url: chokepoint.url("issues"), authProvider: chokepoint } } });
  try {
    const agent = createAgent({ model, tools: await adapter.listTools() });
    const { messages } = await agent.invoke({ messages: [{ role: "user", content: question }] });
    return messages.at(-1)!.text;
  } finally {
    await adapter.close();
  }
}
