// The prompt route as another program uses it: an execution runs once, however often it is sent.
import { expect, test } from "bun:test";
import { join } from "node:path";
import { shellThenSay, USAGE_PER_ANSWER } from "../support/scripted-model.ts";
import { createWorld, until, type World } from "../support/world.ts";

async function send(world: World, box: string, executionId: string, fields = {}) {
  const response = await fetch(`http://engine/v1/sandboxes/${box}/runtime/agents/run/stream`, {
    unix: join(world.tangleHome, "engine.sock"),
    method: "POST",
    headers: { "x-execution-id": executionId, "x-tangle-caller": btoa(JSON.stringify(world.env)) },
    body: JSON.stringify({ id: "default", parts: [{ type: "text", text: btoa("Work") }], ...fields }),
  });
  const body = await response.text();
  const events = [...body.matchAll(/^event: (.*)\ndata: (.*)$/gm)].map(([, name, data]) => [name, JSON.parse(data)]);
  return response.ok ? Object.fromEntries(events) : JSON.parse(body);
}

const lastExecution = async (world: World, box: string) =>
  (await world.ok(["sandbox", "get", box, "--json"])).json.lastExecution;

test("a finished execution replays without a model call, even after the engine was killed", async () => {
  await using world = createWorld();
  const box = await world.create();
  const [first, joined] = await Promise.all([send(world, box, "once"), send(world, box, "once")]);
  expect(first.done.status).toBe("completed");
  expect(joined).toEqual(first);
  await world.killEngine();
  expect(await lastExecution(world, box)).toMatchObject({ status: "completed", response: "Done." });
  expect(await send(world, box, "once")).toEqual(first);
  expect(world.model.requests).toHaveLength(1);
});

test("an interrupted execution starts again when it is resent, and stays charged", async () => {
  await using world = createWorld();
  const box = await world.create();
  world.model.setScript((turn) => (turn.toolResults.length > 0 ? { hang: true } : { shell: "touch kept" }));
  const cut = send(world, box, "again").catch(() => {});
  await until(() => world.model.requests.length === 2);
  await world.killEngine();
  await cut;
  expect((await lastExecution(world, box)).status).toBe("interrupted");
  world.model.setScript(() => ({ text: "Done." }));
  const { result, done } = await send(world, box, "again");
  expect(result.tokenUsage.totalTokens).toBe(2 * USAGE_PER_ANSWER.totalTokens);
  expect(done).toEqual({ status: "completed", totalCostUsd: null });
  expect(await world.exec(box, "ls")).toBe("kept\n");
});

test("a crash during the check does not pay for the agent twice, or leave the check's sandbox", async () => {
  await using world = createWorld();
  const box = await world.create();
  world.model.setScript(shellThenSay(["touch made"], "Done."));
  const cut = send(world, box, "checked", { verify: { command: "sleep 600" } }).catch(() => {});
  await until(async () => (await world.sh("ls .tangle/sandboxes")).includes("tmp_"));
  await world.killEngine();
  await cut;
  await lastExecution(world, box);
  const { done, result } = await send(world, box, "checked", { verify: { command: "test -e made" } });
  expect([done.status, result.finalText, world.model.requests.length]).toEqual(["completed", "Done.", 2]);
  expect(await world.sh("ls .tangle/sandboxes")).toBe(`${box}\n`);
});

test("a bad request is refused with its code", async () => {
  await using world = createWorld();
  const box = await world.create();
  const codeOf = async (id: string, fields = {}) => (await send(world, box, id, fields)).error.code;
  expect(await codeOf("a", { parts: [{ type: "text", text: "not base64!" }] })).toBe("INVALID_TEXT_PART");
  expect(await codeOf("a", { parts: [{ type: "text", text: btoa("x".repeat(2 ** 20 + 1)) }] })).toBe("LIMIT_EXCEEDED");
  expect(await codeOf("a", { backend: { type: "nobody" } })).toBe("VALIDATION_ERROR");
  expect(await codeOf("../escape")).toBe("VALIDATION_ERROR");
});
