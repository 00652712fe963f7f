import { expect, test } from "bun:test";
import { join } from "node:path";
import { HARNESS_IDS } from "../../src/base/names.ts";
import { useWorld } from "../drivers/contract.ts";
import { createWorld, until } from "../support/world.ts";

const current = useWorld(createWorld);
const statusOf = async (box: string, env = {}) =>
  (await current().ok(["backend", "status", box, "--json"], { env })).json;

test("status shows the profile's agent and model, with the version that the agent reports", async () => {
  const world = current();
  world.write(".", {
    "p.json": JSON.stringify({ name: "critic", harness: "codex", model: { default: "openai/gpt-5" } }),
  });
  const box = await world.create("--profile", "p.json");
  const status = await statusOf(box);
  expect(status).toMatchObject({ status: "idle", type: "codex", model: "gpt-5", profile: "critic", sessions: [] });
  expect((await world.exec(box, "codex --version")).trim()).toEndWith(` ${status.version}`);
  expect((await world.ok(["backend", "status", box])).stdout).toMatch(/Agent +codex \d/);
  expect(await statusOf(box, { OPENAI_API_KEY: undefined })).toMatchObject({
    status: "unavailable",
    version: status.version,
    error: expect.stringContaining("OPENAI_API_KEY"),
  });
});

test("configure changes the model that the next prompt calls, and refuses one that the agent cannot use", async () => {
  const world = current();
  const box = await world.create("--backend", "codex");
  const configure = (...flags: string[]) => world.tangle(["backend", "configure", box, "--json", ...flags]);
  expect((await configure("--model", "opnai/gpt-5-mini")).stderr).toContain("opnai is not a provider");
  const known = await configure("--model", "openai/gpt-5-mini");
  expect(known.json).toEqual({ model: { model: "openai/gpt-5-mini" } });
  expect(known.stderr).not.toContain("not a provider");
  expect((await configure()).json).toEqual({});
  expect((await configure("--model", "anthropic/claude-haiku-4-5")).exitCode).toBe(78);
  world.model.setScript(({ model }) => ({ text: model }));
  expect((await world.ok(["agent", "prompt", box, "Which?", "--json"])).json.response).toBe("gpt-5-mini");
});

test("a rejected key leaves no sandbox behind from --from", async () => {
  const world = current();
  const from = world.write("rejected", { "a.txt": "a" });
  const args = ["agent", "prompt", "Hi", "--from", from, "--harness", "pi", "--json"];
  const { exitCode, json } = await world.tangle(args, { env: { ANTHROPIC_API_KEY: "bad", OPENAI_API_KEY: "bad" } });
  expect([exitCode, json.sandboxDeleted]).toEqual([77, true]);
  expect((await world.tangle(["sandbox", "get", json.sandboxId, "--json"])).json.error.code).toBe("NOT_FOUND");
});

test("restart ends a running turn, keeps its files and session, and prints no JSON", async () => {
  const world = current();
  const box = await world.create("--backend", "pi");
  let waiting = false;
  world.model.setScript(({ toolResults }) => {
    if (toolResults.length === 0) return { shell: "echo kept > note.txt" };
    waiting = true;
    return { hang: true };
  });
  const turn = world.start(["agent", "prompt", box, "one", "--json"]);
  await until(() => waiting);
  const running = await statusOf(box);
  expect(running).toMatchObject({ status: "running", sessions: [{ harness: "pi", mode: "headless" }] });

  const restarted = await world.ok(["backend", "restart", box, "--json"]);
  expect([restarted.stdout, restarted.stderr]).toEqual(["", expect.stringContaining("1 running agent")]);
  expect((await turn.finished).json).toMatchObject({
    errorCode: "CANCELLED",
    error: expect.stringContaining("restarted"),
  });
  expect(await statusOf(box)).toMatchObject({ status: "idle", sessions: [] });
  expect(await world.exec(box, "cat note.txt")).toBe("kept\n");
  world.model.setScript(({ userTexts }) => ({ text: userTexts.join(" + ") }));
  const next = await world.ok(["agent", "prompt", box, "two", "--session", running.sessions[0].sessionId, "--json"]);
  expect(next.json.response).toBe("one + two");
});

test("an agent's own interface counts as running, and restart ends it", async () => {
  const world = current();
  const box = await world.create("--backend", "pi");
  world.model.setScript(() => ({ text: "Hello." }));
  const { sessionId } = (await world.ok(["agent", "prompt", box, "Hi", "--interactive", "--json"])).json;
  expect((await statusOf(box)).sessions).toEqual([{ sessionId, harness: "pi", mode: "interactive" }]);
  await world.ok(["backend", "restart", box]);
  expect((await statusOf(box)).sessions).toEqual([]);
});

test("GET /v1/backends lists every harness", async () => {
  await current().create();
  const response = await fetch("http://localhost/v1/backends", { unix: join(current().tangleHome, "engine.sock") });
  const { backends } = (await response.json()) as { backends: { type: string }[] };
  expect(backends.map(({ type }) => type).sort()).toEqual([...HARNESS_IDS].sort());
});
