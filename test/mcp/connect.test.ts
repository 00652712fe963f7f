import { afterAll, beforeAll, expect, test } from "bun:test";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { parseDocumentedLine } from "../cli/command-line.ts";
import { createWorld, ROOT } from "../support/world.ts";
import { connectClient } from "./support.ts";

const world = createWorld();
// Not the default, so that a snippet which failed to pass it on would find no sandbox.
world.env.TANGLE_HOME = join(world.home, "elsewhere");
let box: string;

beforeAll(async () => {
  mkdirSync(join(world.home, "bin"));
  symlinkSync(world.binary, join(world.home, "bin/tangle"));
  symlinkSync(join(import.meta.dir, "fixtures/node_modules"), join(world.home, "node_modules"));
  box = await world.create();
  world.model.setScript(({ tools, toolResults }) => {
    const tool = tools.find((name) => name.endsWith("sandbox_write"));
    if (!tool || toolResults.length > 0) return { text: `Saw ${toolResults}` };
    return { tool, input: { path: "hello.txt", content: "Hello\n" } };
  });
});
afterAll(async () => {
  await world.tangle(["sandbox", "delete", "--force", box]);
  await world[Symbol.asyncDispose]();
});

const snippet = async (framework, ...flags) => (await world.ok(["agent", "connect", framework, ...flags])).stdout;

async function expectToWriteHello(argv, env = {}) {
  const result = await world.spawn(argv, { env }).finished;
  expect(result).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("Wrote 6 bytes") });
  expect(await world.exec(box, "cat hello.txt; rm hello.txt")).toBe("Hello\n");
}

test.each(["anthropic", "openai", "vercel-ai", "mastra", "mcp-local"])(
  "the %s snippet runs as printed",
  async (name) => {
    world.write(".", { "sandbox.mjs": await snippet(name, "-i", box, "-s", `"'\`\${a}\\\n*/ $&`) });
    await expectToWriteHello(["node", "sandbox.mjs"]);
  },
);

test("claude-code uses a sandbox through the printed settings", async () => {
  const settings = await snippet("claude-desktop", "-i", box);
  const flags = ["--mcp-config", settings, "--strict-mcp-config", "--allowedTools", "mcp__tangle-sandbox"];
  const env = { CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1", ENABLE_TOOL_SEARCH: "false" };
  await expectToWriteHello(["claude", "-p", "Write hello.txt", ...flags], env);
});

test.each([
  ["cursor", "mcpServers"],
  ["zed", "context_servers"],
])("the settings for %s start a server with none of the shell's variables", async (app, key) => {
  await using mcp = await connectClient(JSON.parse(await snippet(app, "--sandbox", box))[key]["tangle-sandbox"]);
  expect((await mcp.call("exec", { command: "pwd" })).text).toStartWith("/workspace");
});

test("connect starts no engine, prints no key, ignores --json and exits 2 for an unknown framework", async () => {
  await using fresh = createWorld();
  const { stdout } = await fresh.ok(["agent", "connect", "openai", "--json"]);
  expect(stdout).toStartWith("// npm install");
  expect(stdout).toContain('"<SANDBOX_ID>", "--session", "default"');
  const remote = await fresh.ok(["agent", "connect", "zed", "--base-url", fresh.model.url, "--api-key", "dummy-key"]);
  expect(remote.stdout).toContain(fresh.model.url);
  expect(remote.stdout).not.toContain("dummy-key");
  const unknown = await fresh.tangle(["agent", "connect", "cursr"]);
  expect(unknown).toMatchObject({ exitCode: 2, stdout: "", stderr: expect.stringContaining("Did you mean cursor?") });
  expect(existsSync(fresh.tangleHome)).toBe(false);
});

test("skill path names a real, current file whose command lines all parse", async () => {
  const skill = await Bun.file(join(ROOT, "SKILL.md")).text();
  const path = (await world.ok(["skill", "path"])).stdout.trim();
  expect(path).toStartWith(world.env.TANGLE_HOME);
  await Bun.write(path, "an older version");
  expect((await world.ok(["skill", "path", "--json"])).json).toEqual({ path });
  expect(await Bun.file(path).text()).toBe(skill);
  expect(skill).toMatch(/^---\nname: tangle\ndescription: .+\n---\n/);
  const lines = skill.match(/^tangle .*/gm);
  expect(lines.length).toBeGreaterThan(10);
  for (const line of lines) expect((await parseDocumentedLine(line)).action).toBe("run");
});
