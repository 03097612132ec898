// The official TypeScript client, driven by tests/it/peers/mcp_client.rs: a call on each line in, its answer on each line out.

import { createInterface } from "node:readline";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const [command, ...args] = process.argv.slice(2);
const client = new Client({ name: "test", version: "1" });
await client.connect(new StdioClientTransport({ command, args, env: process.env as Record<string, string> }));
console.log(JSON.stringify(await client.listTools()));

for await (const line of createInterface({ input: process.stdin })) {
  const { cancelAt, timeout, ...call } = JSON.parse(line);
  const [progress, abort]: [object[], AbortController] = [[], new AbortController()];
  const onprogress = (notice: { message?: string }): void => {
    progress.push(notice);
    if (cancelAt && notice.message?.includes(cancelAt)) abort.abort();
  };
  const result = await client
    .callTool(call, undefined, { onprogress, timeout, signal: abort.signal })
    .catch((error: Error) => ({ failure: error.message }));
  console.log(JSON.stringify({ ...result, progress }));
}
await client.close();
