// An endless tool loop, in which the scripted model uses up to whatever cap it is given.
import { expect } from "bun:test";
import type { World } from "../support/world.ts";

export function loopForever(world: World, outputTokens: number) {
  world.model.setScript(({ hasShell }) => {
    const { max_tokens, max_completion_tokens, max_output_tokens, generationConfig } =
      world.model.requests.at(-1)?.body ?? {};
    const cap =
      max_tokens ??
      max_completion_tokens ??
      max_output_tokens ??
      generationConfig?.maxOutputTokens ??
      Number.POSITIVE_INFINITY;
    const usage = { inputTokens: 110, cacheReadInputTokens: 47, outputTokens: Math.min(cap, outputTokens) };
    // Agents stop a loop that repeats one call exactly.
    return hasShell ? { shell: `echo ${crypto.randomUUID()} >> log.txt`, usage } : { text: "A title", usage };
  });
}

export async function staysUnderCap(world: World, harness: string, cap: number) {
  loopForever(world, cap * 0.3);
  const flags = ["--from", await world.repo(), "--harness", harness, "--max-tokens", `${cap}`, "--json"];
  const { exitCode, json } = await world.tangle(["agent", "prompt", "Work", ...flags]);
  expect([exitCode, json.status, json.errorCode]).toEqual([1, "budget_exhausted", "BUDGET_EXHAUSTED"]);
  const { served } = world.model;
  expect(served.inputTokens + served.outputTokens).toBeLessThanOrEqual(cap);
  expect(served.inputTokens + served.outputTokens).toBeGreaterThan(cap * 0.85);
  expect([json.usage, json.changes.files[0].path]).toEqual([served, "log.txt"]);
}
