// amp and prime, which cannot run a turn offline.
import { describe, expect, test } from "bun:test";
import { HARNESSES } from "../../src/harnesses/registry.ts";
import { createWorld } from "../support/world.ts";

const STAND_IN = await Bun.file(`${import.meta.dir}/stand-in.mjs`).text();
const MODEL = ["--model", "openai/some-model"];

async function worldWith(harness, env = {}) {
  const world = createWorld({ env: { AMP_API_KEY: "dummy-amp-key", ...env } });
  world.write("bin", { amp: STAND_IN, "prime-agent": STAND_IN });
  await world.ok(["login", "amp", "--allow-inside"]);
  const box = await world.create();
  const prompt = (stdin, ...flags) =>
    world.tangle(["agent", "prompt", box, "-", "--harness", harness, "--json", ...flags], { stdin });
  return { ...world, prompt };
}

describe.each(["amp", "prime"])("%s", (harness) => {
  const model = harness === "amp" ? [] : MODEL;

  test("answers, continues and fails", async () => {
    await using world = await worldWith(harness);
    const first = (await world.prompt("@a.txt -x", ...model)).json;
    expect(first).toMatchObject({
      success: true,
      response: "Done.",
      toolInvocations: [{ status: "completed", output: "a.txt" }],
    });
    expect(first.usage.totalTokens).toBe(harness === "amp" ? 24 : world.model.served.totalTokens);
    expect((await world.prompt("More", "--session", first.sessionId)).json.response).toBe("Done. (s1)");
    expect((await world.prompt("Fail", ...model)).json).toMatchObject({
      errorCode: "AGENT_FAILED",
      error: expect.stringContaining("It broke"),
    });
  });

  test("exits 69 with its install command when it is missing", async () => {
    await using world = createWorld();
    const { exitCode, stderr } = await world.tangle([
      "agent",
      "prompt",
      "Go",
      "--from",
      world.write("app", { a: "" }),
      "--harness",
      harness,
    ]);
    expect(exitCode).toBe(69);
    expect(stderr).toMatch(/curl -fsSL https:\S+install\.sh \| (ba)?sh/);
  });
});

test("prime takes a system prompt", async () => {
  await using world = await worldWith("prime");
  await world.prompt("Go", ...MODEL, "--system-prompt", "Be brief");
  expect(world.model.requests[0].body.messages[0]).toEqual({ role: "system", content: "Be brief" });
});

test("amp refuses --model and --system-prompt by name", async () => {
  await using world = await worldWith("amp");
  for (const flag of ["--model", "--system-prompt"]) {
    const { exitCode, stdout } = await world.prompt("Go", flag, "x");
    expect([exitCode, stdout]).toEqual([64, expect.stringContaining(`${flag} cannot be used with amp`)]);
  }
});

test("amp's key is its login", async () => {
  await using world = await worldWith("amp", { AMP_API_KEY: undefined });
  const save = (key) =>
    world.write(".local/share/amp", { "secrets.json": JSON.stringify({ "apiKey@https://ampcode.com/": key }) });
  expect((await world.prompt("Go")).json.error).toMatchObject({
    code: "CREDENTIALS_MISSING",
    fix: { command: "tangle login amp" },
  });
  save("dummy-amp-key");
  expect((await world.prompt("Go")).json).toMatchObject({
    costUsd: null,
    warnings: [expect.stringContaining("can read it")],
  });
  save("dummy-wrong-key");
  expect((await world.prompt("Go")).exitCode).toBe(77);
});

test("hermes gets its login without the API key beside it", () => {
  const tokens = { access_token: "dummy-access", refresh_token: "dummy-refresh" };
  const { document } = HARNESSES.hermes.login.vendors[1].take({
    providers: { nous: { ...tokens, agent_key: "dummy-key" } },
  });
  expect(document).toEqual({ providers: { nous: tokens } });
});

test("prime refuses a prompt too large for an argument", async () => {
  await using world = await worldWith("prime");
  const { exitCode, json } = await world.prompt("x".repeat(200_000), ...MODEL);
  expect([exitCode, json.errorCode]).toEqual([65, "LIMIT_EXCEEDED"]);
});
