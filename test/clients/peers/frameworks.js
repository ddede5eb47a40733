// Runs the LangGraph or the ADK example with a scripted model, which calls a tool that is denied and
// one that is allowed, and then repeats what it was shown. It is copied beside the examples.
import { Chokepoint } from "./chokepoint.ts";

const script = [
  { name: "close_issue", args: { repo: "billing", number: 1 } },
  { name: "list_issues", args: { repo: "payments" } },
];
const report = (tools, answers) => [`tools: ${tools.join(" ")}`, ...answers].join("\n");

const models = {
  async langgraph() {
    const { BaseChatModel } = await import("@langchain/core/language_models/chat_models");
    const { AIMessage } = await import("@langchain/core/messages");
    let tools;
    return new (class extends BaseChatModel {
      _llmType() {
        return "scripted";
      }
      bindTools(offered) {
        tools = offered.map((tool) => tool.name);
        return this;
      }
      async _generate(messages) {
        const answers = messages.filter((message) => message.type === "tool").map((message) => message.text);
        const next = script[answers.length];
        const message = next
          ? new AIMessage({ tool_calls: [{ ...next, name: `issues_${next.name}`, id: next.name }], content: "" })
          : new AIMessage(report(tools.map((name) => name.replace("issues_", "")), answers));
        return { generations: [{ message, text: message.text }] };
      }
    })({});
  },
  async adk() {
    const { BaseLlm, LogLevel, setLogLevel } = await import("@google/adk");
    setLogLevel(LogLevel.ERROR);
    return new (class extends BaseLlm {
      async *generateContentAsync({ contents, toolsDict }) {
        const answers = contents.flatMap(({ parts }) => parts).flatMap((part) => part.functionResponse?.response ?? []);
        const next = script[answers.length];
        const texts = answers.map((answer) => answer.error ?? answer.content[0].text);
        yield { content: { role: "model", parts: [next ? { functionCall: next } : { text: report(Object.keys(toolsDict), texts) }] } };
      }
    })({ model: "scripted" });
  },
};

const { ask } = await import(`./${process.argv[2]}.ts`);
const chokepoint = new Chokepoint(process.env.CHOKEPOINT_KEY, () => process.env.CHOKEPOINT_SUBJECT_TOKEN);
console.log(await ask(chokepoint, await models[process.argv[2]](), "Close billing#1, then list the issues of payments."));
