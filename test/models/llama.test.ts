import { expect, test } from "bun:test";
import { standIn } from "../batch/support.ts";
import { withLlama } from "../support/llama.ts";

test.each(["chat", "messages", "responses"])(
  "on the %s API our count is the server's, cached tokens apart",
  async (api) => {
    await using world = await withLlama(api);
    const first = await world.prompt("What is the capital of France?");
    expect(first.response).toContain("Paris");
    const counted = await world.counted();
    expect(first.usage).toMatchObject(counted);
    const { usage } = await world.prompt("And of Spain?", "--session", first.sessionId);
    expect(usage.cacheReadInputTokens).toBeGreaterThan(0);
    expect(await world.counted()).toEqual({
      inputTokens: counted.inputTokens + usage.inputTokens,
      outputTokens: counted.outputTokens + usage.outputTokens,
    });
  },
);

test("a prompt that overflows the context fails with the server's reason, and costs nothing", async () => {
  await using world = await withLlama("chat", { contextTokens: 1024 });
  expect(await world.prompt("word ".repeat(3000))).toMatchObject({
    errorCode: "AGENT_FAILED",
    error: expect.stringContaining("context size"),
    usage: { totalTokens: 0 },
  });
});

const call = (fields: object) =>
  `curl -s $ANTHROPIC_BASE_URL/v1/messages -H "x-api-key: $ANTHROPIC_API_KEY" -d '${JSON.stringify({ model: "smol", stream: true, ...fields })}'`;
const saying = (content: string) => [{ role: "user", content }];

test("an answer is cut off at what the budget has left", async () => {
  await using world = await withLlama("messages", { endless: true });
  standIn(world, `${call({ max_tokens: 2000, messages: saying("Count from one.") })}; answer done`);
  const { json } = await world.tangle([
    "agent",
    "prompt",
    await world.create(),
    "Go",
    "--model",
    "llama/smol",
    "--max-tokens",
    "480",
    "--json",
  ]);
  const { inputTokens, outputTokens } = await world.counted();
  expect([json.errorCode, json.usage.totalTokens]).toEqual(["BUDGET_EXHAUSTED", inputTokens + outputTokens]);
  expect(inputTokens + outputTokens).toBeLessThanOrEqual(480);
});
