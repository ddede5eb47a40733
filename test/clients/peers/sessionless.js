// @modelcontextprotocol/client, speaking 2026-07-28, against the Go SDK's server.
import assert from "node:assert/strict";
import { test } from "node:test";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { actingFor, capabilities, control, elicited, limit, sampled, textOf, until } from "./common.js";

async function open(t, authProvider = actingFor(() => control("token"))) {
  const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation: { mode: "auto" } });
  client.setRequestHandler("elicitation/create", elicited);
  client.setRequestHandler("sampling/createMessage", sampled);
  await client.connect(new StreamableHTTPClientTransport(new URL(authProvider.url("docs")), { authProvider }));
  t.after(() => client.close());
  assert.equal(client.getNegotiatedProtocolVersion(), "2026-07-28");
  return client;
}

const toolNames = async (client) => (await client.listTools()).tools.map((tool) => tool.name);

test("lists every page, mirrors arguments and goes on after a denial", limit, async (t) => {
  const client = await open(t);
  assert.equal(client.getInstructions(), "Read the docs first.");
  assert.deepEqual(await toolNames(client), ["ask", "echo", "resume", "wait"]);
  await assert.rejects(client.callTool({ name: "secret" }), { code: -31001 });
  assert.equal(textOf(await client.callTool({ name: "echo", arguments: { region: "Zürich " } })), '{"region":"Zürich "}');
});

test("multi-round-trip results", limit, async (t) => {
  assert.equal(textOf(await (await open(t)).callTool({ name: "ask" })), "Hello, alice");
});

test("a subscription that is not granted is denied", limit, async (t) => {
  await assert.rejects((await open(t)).listen({ resourceSubscriptions: ["docs://secret/index"] }), { code: -31001 });
});

test("a subscription ends with its token, and a new one hears of a change", limit, async (t) => {
  let action = "brief-token";
  const client = await open(t, actingFor(() => control(action)));
  let changed = false;
  client.setNotificationHandler("notifications/tools/list_changed", () => (changed = true));
  const { closed } = await client.listen({ toolsListChanged: true });
  action = "token";
  assert.equal(await closed, "remote");

  await client.listen({ toolsListChanged: true });
  await control("grant-everything");
  await until(() => changed);
  assert.ok((await toolNames(client)).includes("secret"));
});
