// Uses /mcp through the official SDK, in both eras of the protocol.

import assert from "node:assert/strict";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

async function connect(token, mode) {
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode } });
  const requestInit = { headers: { Authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(process.env.URL), { requestInit }));
  return client;
}

for (const mode of ["legacy", "auto"]) {
  await assert.rejects(connect("wrong", mode), /401|revoked/);
  const client = await connect(process.env.TOKEN, mode);
  const call = (name, input) => client.callTool({ name, arguments: input });
  assert.equal(client.getServerVersion().name, "rune-notes");
  const { tools } = await client.listTools();
  assert.equal(tools.filter((tool) => tool.inputSchema.properties).length, 12);

  const file = { note_id: `Büro ${mode}`, filename: "a.md" };
  await call("create_notebook", { name: file.note_id });
  await call("write_note_file", { ...file, content: "# Grüße" });
  assert.equal((await call("read_note_file", file)).content[0].text, "# Grüße");
  assert.equal((await call("read_note_file", { ...file, filename: "b.md" })).isError, true);

  const { uri } = (await client.listResources()).resources.find(({ name }) => name.endsWith(`${mode}/a.md`));
  assert.equal((await client.readResource({ uri })).contents[0].text, "# Grüße");
  assert.equal((await client.listResourceTemplates()).resourceTemplates.length, 2);
  console.log(client.getNegotiatedProtocolVersion());
  await client.close();
}
