import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { useWorld } from "../drivers/contract.ts";
import { createWorld } from "../support/world.ts";
import { converse, DOWN, ENTER } from "./converse.ts";
import { EVERY_FIELD } from "./every-field.ts";

const current = useWorld(createWorld);
const profile = (...args: string[]) => current().tangle(["agent", "profile", ...args]);
const written = (name: string) => JSON.parse(readFileSync(join(current().home, name), "utf8"));

test("validate lists every problem in line order, and nothing starts for an invalid profile", async () => {
  const world = current();
  world.write(".", { "bad.json": '{\n"model": "x",\n"nmae": "a",\n"tagz": [],\n"tools": {"a": true,\n"a": false}\n}' });
  const { exitCode, stderr } = await profile("validate", "bad.json");
  expect(exitCode).toBe(65);
  expect(stderr).toMatch(
    /line 2: model .*\n.*line 3: nmae .*name\?\n.*line 4: tagz .*\n.*line 6: tools.a is given twice/,
  );
  for (const words of [
    ["sandbox", "create"],
    ["agent", "prompt", "Hi", "--from", "."],
    ["agent", "prompt", "box", "Hi"],
  ]) {
    const run = await world.tangle([...words, "--profile", "bad.json", "--json"]);
    expect([run.exitCode, run.json.error.code]).toEqual([65, "PROFILE_INVALID"]);
  }
  expect(existsSync(world.tangleHome)).toBe(false);
});

test("a profile is read from ~ and as Windows saves it", async () => {
  const text = JSON.stringify(EVERY_FIELD, null, 2).replaceAll("\n", "\r\n");
  await Bun.write(join(current().home, "wide.json"), Buffer.from(`\ufeff${text}`, "utf16le"));
  expect((await profile("validate", "~/wide.json", "--json")).json).toEqual({ ok: true, name: "critic" });
  expect((await profile("show", "wide.json")).json).toEqual(EVERY_FIELD);
});

test("show prints its errors as JSON unasked", async () => {
  current().write(".", { "broken.json": '{\n"name": }' });
  expect((await profile("show", "broken.json")).json.error).toMatchObject({
    code: "PROFILE_INVALID",
    cause: "line 2: expected a value",
  });
  expect((await profile("show")).json.error.code).toBe("USAGE");
});

test.each([
  ["", "empty"],
  ["```json\n{}\n```", "fence"],
  ["{\n// note\n}", "comment"],
  ['{"tags": ["a",]}', "comma"],
])("the slip in %j is named", async (text, advice) => {
  current().write(".", { "slip.json": text });
  expect((await profile("show", "slip.json")).json.error.nextStep).toContain(advice);
});

test("schema describes every field and refuses others", async () => {
  const { json } = await profile("schema");
  expect(Object.keys(json.properties)).toEqual(Object.keys(EVERY_FIELD));
  expect(json.additionalProperties).toBe(false);
  expect(json.properties.mcp.additionalProperties.anyOf[0].required).toEqual(["command"]);
});

test("create needs a name in a script, writes nothing with --json, and replaces a file only with --force", async () => {
  expect((await profile("create")).exitCode).toBe(64);
  expect((await profile("create", "--name", "a", "--harness", "codex", "--json")).json).toEqual({
    name: "a",
    harness: "codex",
  });
  expect((await profile("create", "--name", "b", "--model", "openai/x", "--system-prompt", "Hi")).exitCode).toBe(0);
  expect((await profile("create", "--name", "c")).exitCode).toBe(64);
  expect(written("agent-profile.json")).toEqual({
    name: "b",
    model: { default: "openai/x" },
    prompt: { systemPrompt: "Hi" },
  });
  await profile("create", "--name", "c", "--force");
  expect(written("agent-profile.json")).toEqual({ name: "c" });
});

test("a skill is a file or a folder, whose binary files and outward links are left out by name", async () => {
  const world = current();
  world.write(".", {
    "pdf/SKILL.md": "main",
    "pdf/scripts/x.py": "x",
    "pdf/logo.png": "PNG\0",
    "tidy.md": "t",
    "count.ts": "c",
  });
  await world.sh("ln -s ../tidy.md pdf/out.md; ln -s SKILL.md pdf/in.md; ln -s .. pdf/scripts/loop");
  const skills = ["pdf/", "tidy.md", "github:acme/skills/@scope/lint@v2"];
  const { json, stderr } = await profile(
    "create",
    "--name",
    "a",
    "--json",
    "--skills",
    ...skills,
    "--tools",
    "count.ts",
  );
  const inline = (name: string, content: string) => ({ kind: "inline", name, content });
  expect(json.resources).toEqual({
    skills: [
      ...[inline("pdf", "main"), inline("pdf/in.md", "main"), inline("pdf/scripts/x.py", "x"), inline("tidy", "t")],
      { kind: "github", repository: "acme/skills", path: "@scope/lint", ref: "v2" },
    ],
    tools: [inline("count.ts", "c")],
  });
  expect(stderr).toMatch(/logo.png.*not text\n.*out.md.*outside.*\n.*loop.*loops/);
  expect((await profile("create", "--name", "a", "--json", "--skills", "pdf/scripts")).json.error.cause).toBe(
    "it has no SKILL.md",
  );
});

test("the wizard asks for what the flags left open, and Ctrl-C writes nothing", async () => {
  const command = ["agent", "profile", "create", "asked.json", "--model", "openai/x"];
  expect((await converse(current(), command, [["Name", "\x03"]])).exitCode).toBe(130);
  expect(existsSync(join(current().home, "asked.json"))).toBe(false);
  const { exitCode, screen } = await converse(current(), command, [
    ["Name", ENTER],
    ["needs a name", `critic${ENTER}`],
    ["What is it for", ENTER],
    ["Any", DOWN + DOWN + ENTER],
    ["System prompt", `Be brief.${ENTER}`],
    ["Skills", ENTER],
    ["Tool files", ENTER],
  ]);
  expect([exitCode, screen]).toEqual([0, expect.stringContaining("--profile asked.json --harness codex")]);
  expect(written("asked.json")).toEqual({
    name: "critic",
    harness: "codex",
    model: { default: "openai/x" },
    prompt: { systemPrompt: "Be brief." },
  });
});
