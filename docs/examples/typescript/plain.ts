// Lists and calls tools through Chokepoint with the MCP SDK alone.
import { Client, ProtocolError, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { Chokepoint } from "./chokepoint.ts";

const DENIED = -31001;

const chokepoint = new Chokepoint(process.env.CHOKEPOINT_KEY!, () => process.env.CHOKEPOINT_SUBJECT_TOKEN!);
const client = new Client({ name: "issues-agent", version: "1.0.0" });
await client.connect(new StreamableHTTPClientTransport(new URL(chokepoint.url("issues")), { authProvider: chokepoint }));

console.log("tools:", ...(await client.listTools()).tools.map((tool) => tool.name));
for (const name of ["delete_repo", "list_issues"]) {
  try {
    const { content } = await client.callTool({ name, arguments: { repo: "payments" } });
    console.log(`${name}:`, ...content.flatMap((part) => (part.type === "text" ? [part.text] : [])));
  } catch (error) {
    if (!(error instanceof ProtocolError) || error.code !== DENIED) throw error;
    // A denial is an answer, and the session goes on.
    console.log(`${name}:`, error.message);
  }
}
await client.close();
