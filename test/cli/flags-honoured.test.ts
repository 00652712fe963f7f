// Flags and defaults that are easy to lose on the way to the engine: those that turn something off.
import { expect, test } from "bun:test";
import { root } from "../../src/commands/index.ts";
import { worldWithRunners } from "../checks/judge.ts";
import { useWorld } from "../drivers/contract.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { parseCommandLine } from "./command-line.ts";

const current = useWorld(worldWithRunners);

async function conversation(work: string, ...flags: string[]) {
  const world = current();
  const cwd = await world.repo({ "test/check.sh": "exit 1\n", notes: "" });
  world.model.setScript(shellThenSay([work], "Done."));
  const prompt = async (...more: string[]) =>
    (await world.tangle(["agent", "prompt", "Mend it", "--json", ...more], { cwd })).json;
  const first = await prompt("--from", ".", "--harness", "pi", "--verify", "sh test/check.sh", ...flags);
  return { first, prompt };
}

test("--no-protect alone changes the check that a conversation has", async () => {
  const { first, prompt } = await conversation("echo true > test/check.sh");
  expect(first.success).toBe(false);
  expect((await prompt("--continue", "--no-protect")).success).toBe(true);
});

test("--retries 0 ends a conversation's retries", async () => {
  const { first, prompt } = await conversation("echo more >> notes", "--retries", "1");
  expect(first).toMatchObject({ errorCode: "VERIFY_FAILED", retries: 1 });
  const next = await prompt("--continue", "--retries", "0");
  expect([next.errorCode, next.retries ?? 0]).toEqual(["VERIFY_FAILED", 0]);
});

test("graph new keeps to the project's budget and network", async () => {
  const folder = await current().repo({ "tangle.toml": 'max-spend-usd = 2\nnetwork = "none"\n' });
  const { input } = await parseCommandLine(root, ["graph", "new", "Go", "--from", folder]);
  expect(input.flags).toMatchObject({ maxSpendUsd: 2, network: "none" });
});
