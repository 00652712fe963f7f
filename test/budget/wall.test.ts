// Real agents that the scripted model keeps in an endless tool loop, using up to whatever cap it is given.
import { expect, test } from "bun:test";
import { taskFlags } from "../batch/support.ts";
import { REAL_AGENTS } from "../support/agents.ts";
import { createWorld, until, type World } from "../support/world.ts";
import { loopForever, staysUnderCap } from "./loop.ts";

const SONNET = "claude-sonnet-4-6";
const PRICE = { input: 3, output: 15, cacheRead: 0.3, cacheWrite: 3.75 };

const dollarsServed = ({ model: { served } }: World) =>
  (served.inputTokens * PRICE.input +
    served.outputTokens * PRICE.output +
    served.cacheReadInputTokens * PRICE.cacheRead) /
  1e6;

test.each([...REAL_AGENTS])(
  "%s stops in the middle of its turn, under the cap, with its work kept",
  async (harness) => {
    await using world = createWorld();
    await staysUnderCap(world, harness, 10_000);
  },
);

test("ten agents at once stay under one dollar cap across a kill -9, and a higher cap lets them go on", async () => {
  await using world = createWorld();
  world.write(".tangle", { "config.json": JSON.stringify({ prices: { [SONNET]: PRICE } }) });
  loopForever(world, 12_000);
  const backends = ["--backend", `a=claude-code:${SONNET}`, "--backend", `b=pi:${SONNET}`];
  const batch = ["batch", "run", ...taskFlags(5), ...backends, "--idempotency-key", "k", "--json"];
  const running = world.start([...batch, "--concurrency", "10", "--max-spend-usd", "6"]);
  await until(() => dollarsServed(world) > 1.5);
  await world.killEngine();
  await running.finished;

  const { exitCode, json } = await world.tangle([...batch, "--concurrency", "10", "--max-spend-usd", "6"]);
  expect([exitCode, json.counts.budget_exhausted, json.counts.failed]).toEqual([1, 10, 0]);
  const spent = dollarsServed(world);
  expect(spent).toBeLessThanOrEqual(6);

  await world.tangle([...batch, "--concurrency", "1", "--max-spend-usd", "6.5"]);
  expect(dollarsServed(world)).toBeGreaterThan(spent);
  expect(dollarsServed(world)).toBeLessThanOrEqual(6.5);
}, 300_000);

test("a budget that is enough changes nothing", async () => {
  await using world = createWorld();
  const flags = ["--model", SONNET, "--max-spend-usd", "5", "--max-tokens", "500000"];
  expect((await world.ok(["agent", "prompt", await world.create(), "Hi", ...flags])).stdout).toBe("Done.\n");
});

test("a dollar cap on a model with no price is refused before any call, saying how to set one", async () => {
  await using world = createWorld();
  const flags = ["--model", "mystery-1", "--max-spend-usd", "5", "--json"];
  const { exitCode, json } = await world.tangle(["agent", "prompt", await world.create(), "Hi", ...flags]);
  expect([exitCode, json.nextStep, world.model.requests]).toEqual([78, expect.stringContaining('"prices"'), []]);
});

test("on a login inside the sandbox the cap follows the agent's reports and says so, and a dollar cap is refused", async () => {
  await using world = createWorld({ env: { AMP_API_KEY: "dummy-amp-key" } });
  await world.ok(["login", "amp", "--allow-inside"]);
  const lines = ['{"type":"assistant","message":{"usage":{"input_tokens":400}}}', '{"type":"result","result":"Done"}'];
  world.write("bin", { amp: `#!/bin/sh\n${lines.map((line) => `echo '${line}'`).join("\n")}\n` });
  const batch = ["batch", "run", ...taskFlags(5), "--backend", "a=amp", "--concurrency", "1", "--json"];
  const { json, stderr } = await world.tangle([...batch, "--max-tokens", "1000"]);
  expect([json.counts.passed, json.counts.budget_exhausted, json.usage.totalTokens]).toEqual([2, 3, 1200]);
  expect(stderr).toContain("approximate");
  expect((await world.tangle([...batch, "--max-spend-usd", "1"])).json.results[0].errorCode).toBe("PRICE_UNKNOWN");
});
