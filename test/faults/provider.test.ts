import { expect, test } from "bun:test";
import { batchRun, CALL_MODEL, standIn } from "../batch/support.ts";
import type { Reply } from "../support/scripted-model.ts";
import { createWorld } from "../support/world.ts";

const CLAUDE = ["--harness", "claude-code", "--json"];
const TIMEOUT = ["--timeout", "8000"];

const asStream = (body: string): Reply => ({ status: 200, body, headers: { "content-type": "text/event-stream" } });
const GARBAGE: Record<string, Reply> = {
  noise: asStream('\0\xff\x1b[2Jdata: {{{"usage"\n\ndata: null\n\ndata: {"type":"message_start","usage":7}\n\n'),
  "an empty stream": asStream(""),
  "JSON that is no answer": { status: 200, body: { hello: 1 } },
};

test.each(Object.keys(GARBAGE))(
  "%s is the provider's fault, at an unknown cost, and the sandbox goes on",
  async (name) => {
    await using world = createWorld();
    const prompt = ["agent", "prompt", await world.create(), "Hi", ...CLAUDE];
    world.model.setScript(() => GARBAGE[name]);
    const { exitCode, json } = await world.tangle(prompt);
    expect([exitCode, json.errorCode, json.costUsd]).toEqual([69, "PROVIDER_UNAVAILABLE", null]);
    world.model.setScript(() => ({ text: "Done." }));
    expect((await world.ok(prompt)).json.response).toBe("Done.");
  },
);

test.concurrent.each([
  ["never answers", CALL_MODEL],
  ["stalls in its answer", CALL_MODEL.replace("{", '{\\"stream\\":true,')],
])("time that runs out while a provider %s is not held against the agent", async (_what, call) => {
  await using world = createWorld();
  standIn(world, `${call}; answer Done`);
  world.model.setScript(() => ({ hang: true, text: "Half" }));
  const { json } = await world.tangle(batchRun(1, ...TIMEOUT));
  expect(json.results).toMatchObject([{ status: "errored", errorCode: "TIMEOUT", costUsd: null }]);
});

test.concurrent("nor is time that runs out while the agent waits to try a cut answer again", async () => {
  await using world = createWorld();
  standIn(world, `(${CALL_MODEL}); sleep 600`);
  world.model.setScript(() => ({ cut: true }));
  const { json } = await world.tangle(["agent", "prompt", await world.create(), "Hi", ...TIMEOUT, ...CLAUDE]);
  expect([json.errorCode, json.costUsd]).toEqual(["PROVIDER_UNAVAILABLE", null]);
});
