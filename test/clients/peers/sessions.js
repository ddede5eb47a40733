// @modelcontextprotocol/sdk, with a session, against server.js.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import * as types from "@modelcontextprotocol/sdk/types.js";
import { actingFor, capabilities, control, elicited, limit, sampled, textOf, until } from "./common.js";

const alice = actingFor(() => control("token"));

async function open(t, chokepoint = alice) {
  const client = new Client({ name: "test", version: "1" }, { capabilities });
  const heard = [];
  client.setRequestHandler(types.ElicitRequestSchema, elicited);
  client.setRequestHandler(types.CreateMessageRequestSchema, sampled);
  client.fallbackNotificationHandler = async ({ method }) => heard.push(method);
  const transport = new StreamableHTTPClientTransport(new URL(chokepoint.url("docs")), { fetch: chokepoint.fetch });
  await client.connect(transport);
  t.after(() => client.close());
  const call = async (name, options) => textOf(await client.callTool({ name }, undefined, options));
  // The standing stream opens in the background, and what is sent before that is lost.
  const awaitStream = () => {
    heard.length = 0;
    return until(async () => (await call("announce"), heard.includes("notifications/message")));
  };
  return { client, transport, heard, call, awaitStream };
}

test("lists, calls and goes on after a denial", limit, async (t) => {
  const { client, call } = await open(t);
  assert.equal(client.getInstructions(), "Read the docs first.");
  const names = (await client.listTools()).tools.map((tool) => tool.name);
  assert.ok(names.includes("count") && !names.includes("secret"), names);
  await assert.rejects(call("secret"), ({ code, data, message }) => code === -31001 && message.endsWith(`Reference ${data.reference}.`));
  assert.deepEqual([await call("count"), await call("count")], ["1", "2"]);
});

test("elicitation and sampling", limit, async (t) => {
  assert.equal(await (await open(t)).call("ask"), "Hello, alice");
});

test("progress and cancellation", limit, async (t) => {
  const { call } = await open(t);
  const cancel = new AbortController();
  await assert.rejects(call("wait", { signal: cancel.signal, onprogress: () => cancel.abort("enough") }), /enough/);
  assert.equal(await call("await_cancellation"), "cancelled");
});

test("resumption", limit, async (t) => {
  assert.equal(await (await open(t)).call("resume"), "resumed");
});

test("a task that asks for input", limit, async (t) => {
  const { client } = await open(t);
  const messages = await Array.fromAsync(client.experimental.tasks.callToolStream({ name: "asking_task", arguments: {} }, undefined, { task: {} }));
  assert.ifError(messages.at(-1).error);
  const { result } = messages.at(-1);
  assert.equal(textOf(result), "Hello, alice");
  assert.equal(result._meta[types.RELATED_TASK_META_KEY].taskId, messages[0].task.taskId);
});

test("a task is listed and cancelled", limit, async (t) => {
  const { client } = await open(t);
  const { tasks } = client.experimental;
  const request = { method: "tools/call", params: { name: "endless_task", arguments: {} } };
  const { taskId } = (await client.request(request, types.CreateTaskResultSchema, { task: {} })).task;
  assert.deepEqual((await tasks.listTasks()).tasks.map((task) => task.taskId), [taskId]);
  assert.equal((await tasks.cancelTask(taskId)).taskId, taskId);
  assert.equal((await tasks.getTask(taskId)).status, "cancelled");
});

test("a session and its stream outlive the first token", limit, async (t) => {
  let action = "brief-token";
  const chokepoint = actingFor(() => control(action));
  const first = await chokepoint.token();
  const { call, awaitStream } = await open(t, chokepoint);
  assert.equal(await call("count"), "1");
  action = "token";
  await control(`await-expiry?token=${first}`);
  assert.equal(await call("count"), "2");
  await awaitStream();
});

test("an ended session is gone", limit, async (t) => {
  const { transport } = await open(t);
  const headers = { "Mcp-Session-Id": transport.sessionId, Accept: "text/event-stream" };
  await transport.terminateSession();
  assert.equal((await alice.fetch(alice.url("docs"), { headers })).status, 404);
});

test("the caller's tools change", limit, async (t) => {
  const { heard, call, awaitStream } = await open(t);
  await awaitStream();
  await control("grant-everything");
  await until(() => heard.includes("notifications/tools/list_changed"));
  assert.equal(await call("secret"), "secret");
});

test("a tool that only one session has", limit, async (t) => {
  const [first, second] = [await open(t), await open(t)];
  await first.call("unlock");
  await until(async () => {
    await control("approve");
    return (await first.client.listTools()).tools.some((tool) => tool.name === "unlocked");
  });
  // This change makes the proxy forget the first session's list, as the passing of a minute would.
  await second.awaitStream();
  await second.call("unlock");
  await until(() => second.heard.includes("notifications/tools/list_changed"));
  assert.equal(await first.call("unlocked"), "unlocked");
});
