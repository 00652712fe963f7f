import { expect, test } from "bun:test";
import { withLlama } from "../support/llama.ts";

test("a real agent on a real model: the answer streams, and our count is the server's", async () => {
  await using world = await withLlama("chat");
  const { response, usage } = await world.prompt("What is the capital of France?");
  expect(response).toContain("Paris");
  expect(usage).toMatchObject(await world.counted());
});
