// node sse_client.mjs URL [TOKEN]
// One SSE client. Each line on stdin is a server id to ask for, and each line on stdout is the outcome.
import { createInterface } from "node:readline";
import { Client } from "roo-code-sdk/client/index.js";
import { SSEClientTransport } from "roo-code-sdk/client/sse.js";

const [url, token] = process.argv.slice(2);
const headers = token ? { authorization: `Bearer ${token}` } : {};
const client = new Client({ name: "Roo Code", version: "3.52.1" });
await client.connect(
  new SSEClientTransport(new URL(url), {
    requestInit: { headers },
    eventSourceInit: { fetch: (to, init) => fetch(to, { ...init, headers: { ...init.headers, ...headers } }) },
  }),
);
await client.listTools(); // so that it checks each result against the tool's output schema

for await (const line of createInterface({ input: process.stdin })) {
  const outcome = await client
    .callTool({ name: "get_mcp_server_details", arguments: { server_id: Number(line) } })
    .catch((error) => ({ failed: String(error) }));
  console.log(JSON.stringify(outcome));
}
await client.close();
