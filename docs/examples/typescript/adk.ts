// An ADK agent whose tools are behind Chokepoint. It shows the model a denial as the tool's answer.
import { type BaseLlm, InMemoryRunner, LlmAgent, MCPToolset, stringifyContent } from "@google/adk";
import type { Chokepoint } from "./chokepoint.ts";

export async function ask(chokepoint: Chokepoint, model: string | BaseLlm, question: string): Promise<string> {
  const issues = new MCPToolset({
    type: "StreamableHTTPConnectionParams",
    url: chokepoint.url("issues"),
    transportOptions: { fetch: chokepoint.fetch },
  });
  const runner = new InMemoryRunner({ agent: new LlmAgent({ name: "issues_agent", model, tools: [issues] }) });
  try {
    let answer = "";
    for await (const event of runner.runEphemeral({ userId: "user", newMessage: { role: "user", parts: [{ text: question }] } })) {
      if (event.errorMessage) throw new Error(event.errorMessage);
      answer = stringifyContent(event);
    }
    return answer;
  } finally {
    await issues.close();
  }
}
