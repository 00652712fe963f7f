// The real agents that are driven over the Agent Client Protocol. They are large, and slow to start.
import { expect, test } from "bun:test";
import { ACP_BIN } from "../../scripts/paths.mjs";
import { agentContract } from "../agents/contract.ts";
import { staysUnderCap } from "../budget/loop.ts";
import { connectFiles } from "../hub/support.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, REAL_KEY } from "../support/world.ts";
import { cases } from "./support/whole.ts";

const AGENTS = ["gemini", "copilot", "qwen", "cline", "hermes"];
const withAgents = () => createWorld({ env: { PATH: `${ACP_BIN}:${process.env.PATH}`, GEMINI_API_KEY: REAL_KEY } });

for (const harness of cases(["gemini"], AGENTS.slice(1))) agentContract(harness, withAgents);

test.each(AGENTS)("%s stops in the middle of its turn, under the cap, with its work kept", async (harness) => {
  await using world = withAgents();
  await staysUnderCap(world, harness, 50_000);
});

test.each(AGENTS)("%s is given MCP servers, its own and the Hub's, and a profile's instructions", async (harness) => {
  await using world = withAgents();
  const folder = await connectFiles(world, "files");
  const server = `require("fs").writeFileSync("started", "");
    require("readline").createInterface(process.stdin).on("line", (line) => {
      const { id, params } = JSON.parse(line);
      const hello = { protocolVersion: params?.protocolVersion, serverInfo: { name: "own", version: "1" } };
      const result = { ...hello, capabilities: { tools: {} }, tools: [] };
      if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
    })`.replaceAll("\n", "");
  const args = ["-e", server].map((value) => ({ kind: "public", value }));
  const profile = { prompt: { appendSystemPrompt: "Mind the walrus." }, mcp: { own: { command: "node", args } } };
  world.write(".", { "profile.json": JSON.stringify(profile) });
  world.model.setScript(({ tools, toolResults }) => {
    if (toolResults.length > 0) return { text: toolResults.join() };
    const input = { path: `${folder}/note.txt` };
    const tool = tools.find((name) => name.endsWith("files_read_text_file"));
    // qwen keeps MCP tools behind one of its own.
    return tool
      ? { tool, input }
      : { tool: "tool_call", input: { name: "mcp__hub__files_read_text_file", arguments: input } };
  });
  const flags = ["--harness", harness, "--profile", "profile.json", "--connection", "files:*", "--json"];
  const box = await world.create();
  const { json } = await world.tangle(["agent", "prompt", box, "Read", ...flags]);
  expect(json, JSON.stringify(json)).toMatchObject({ success: true, response: expect.stringContaining("herons wade") });
  expect(world.model.requests.at(-1).raw).toContain("Mind the walrus.");
  expect(await world.exec(box, "ls")).toBe("started\n");
});

test("any other ACP agent comes from the user's config", async () => {
  await using world = withAgents();
  const agent = {
    command: ["qwen", "--acp", "--model={model}"],
    env: { QWEN_HOME: "{folder}", OPENAI_MODEL: "{model}" },
  };
  world.write(".tangle", { "config.json": JSON.stringify({ agents: { "acp-mine": agent } }) });
  world.model.setScript(shellThenSay(["touch made"], "Done."));
  const prompt = async (name) =>
    (await world.tangle(["agent", "prompt", "Work", "--from", await world.repo(), "--harness", name, "--json"])).json;
  expect(await prompt("acp-mine")).toMatchObject({
    success: true,
    harness: "acp-mine",
    changes: { files: [{ path: "made" }] },
  });
  expect((await prompt("acp-other")).error.what).toBe("There is no agent named acp-other");
});
