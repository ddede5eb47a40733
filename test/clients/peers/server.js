// A stateful server of the TypeScript SDK, with tasks and resumable streams. It prints its URL.
import { createServer } from "node:http";
import { InMemoryEventStore } from "@modelcontextprotocol/sdk/examples/shared/inMemoryEventStore.js";
import { InMemoryTaskMessageQueue, InMemoryTaskStore } from "@modelcontextprotocol/sdk/experimental/tasks/index.js";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";

const text = (value) => ({ content: [{ type: "text", text: String(value) }] });

function newServer() {
  const server = new McpServer(
    { name: "docs", version: "1" },
    {
      instructions: "Read the docs first.",
      capabilities: { logging: {}, tasks: { list: {}, cancel: {}, requests: { tools: { call: {} } } } },
      taskStore: new InMemoryTaskStore(),
      taskMessageQueue: new InMemoryTaskMessageQueue(),
    },
  );
  const tool = (name, handler) => server.registerTool(name, {}, async (extra) => text(await handler(extra)));
  const greet = async (options) => {
    const requestedSchema = { type: "object", properties: { name: { type: "string" } } };
    const { content } = await server.server.elicitInput({ message: "Who?", requestedSchema }, options);
    const messages = [{ role: "user", content: { type: "text", text: "Greet." } }];
    return `${(await server.server.createMessage({ messages, maxTokens: 9 }, options)).content.text}, ${content.name}`;
  };
  let count = 0;
  const cancelled = Promise.withResolvers();

  tool("secret", () => "secret");
  tool("count", () => ++count);
  // Like the reference server, it offers some tools only to clients that can serve them.
  server.server.oninitialized = () => {
    const { sampling, elicitation } = server.server.getClientCapabilities();
    if (sampling && elicitation) tool("ask", ({ requestId }) => greet({ relatedRequestId: requestId }));
  };
  tool("unlock", () => (tool("unlocked", () => "unlocked"), "done"));
  tool("announce", () => server.sendLoggingMessage({ level: "error", data: "announced" }));
  tool("wait", ({ _meta, signal, sendNotification }) => {
    signal.onabort = () => cancelled.resolve("cancelled");
    sendNotification({ method: "notifications/progress", params: { progressToken: _meta.progressToken, progress: 1 } });
    return cancelled.promise;
  });
  tool("await_cancellation", () => cancelled.promise);
  tool("resume", ({ closeSSEStream }) => (closeSSEStream(), "resumed"));

  const taskTool = (name, work) =>
    server.experimental.tasks.registerToolTask(name, { inputSchema: {} }, {
      async createTask(_, { taskStore }) {
        const task = await taskStore.createTask({ ttl: 600_000, pollInterval: 20 });
        work(task.taskId, taskStore).then((value) => taskStore.storeTaskResult(task.taskId, "completed", text(value)));
        return { task };
      },
      getTask: (_, { taskId, taskStore }) => taskStore.getTask(taskId),
      getTaskResult: (_, { taskId, taskStore }) => taskStore.getTaskResult(taskId),
    });
  taskTool("endless_task", () => new Promise(() => {}));
  taskTool("asking_task", async (taskId, taskStore) => {
    await taskStore.updateTaskStatus(taskId, "input_required");
    return greet({ relatedTask: { taskId } });
  });
  return server;
}

const sessions = new Map();
const http = createServer(async (request, response) => {
  const id = request.headers["mcp-session-id"];
  if (id && !sessions.has(id)) return response.writeHead(404).end();
  let transport = sessions.get(id);
  if (!transport) {
    transport = new StreamableHTTPServerTransport({
      sessionIdGenerator: () => crypto.randomUUID(),
      onsessioninitialized: (id) => sessions.set(id, transport),
      onsessionclosed: (id) => sessions.delete(id),
      eventStore: new InMemoryEventStore(),
      retryInterval: 50,
    });
    await newServer().connect(transport);
  }
  await transport.handleRequest(request, response);
});
http.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${http.address().port}/mcp`));
process.stdin.on("end", () => process.exit()).resume();
