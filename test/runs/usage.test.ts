import { expect, test } from "bun:test";
import { CALL_MODEL, standIn } from "../batch/support.ts";
import { createWorld, until } from "../support/world.ts";

test("usage outlives its sandbox, and a call that a crash left open makes the cost unknown", async () => {
  await using world = createWorld();
  standIn(world, `${CALL_MODEL}\nanswer done`);
  let isHanging = false;
  world.model.setScript(({ prompt }) => {
    isHanging = prompt === "hang";
    return isHanging ? { hang: true } : { text: "Done." };
  });
  const cwd = await world.repo();
  const usage = async (...flags: string[]) => (await world.ok(["usage", "--json", ...flags])).json;
  const sandbox = await world.create("--from", cwd);
  const prompt = (text: string) => ["agent", "prompt", sandbox, text, "--harness", "claude-code", "--json"];
  const { costUsd } = (await world.ok(prompt("work"), { cwd })).json;
  const spent = { ...world.model.served, costUsd, calls: 1 };
  const cut = world.start(prompt("hang"), { cwd });
  await until(() => isHanging);
  expect(await usage()).toMatchObject({
    ...spent,
    byDay: [spent],
    byProject: [{ project: cwd, ...spent }],
    byAgent: [{ agent: "claude-code", ...spent }],
    byModel: [{ model: "claude-sonnet-4-6", ...spent }],
  });

  await world.killEngine();
  await cut.finished;
  await world.ok(["sandbox", "delete", sandbox, "--force"]);
  await world.ok(["prune", "--older-than", "0", "--force"]);
  expect(await usage("--since", "1h")).toMatchObject({ ...spent, calls: 2, costUsd: null, knownCostUsd: costUsd });
  expect((await world.ok(["usage"])).stdout).toMatch(/at least \$[\d.]+ \(the cost of 1 of 2 calls is known\)/);
  expect(await usage("--since", "2999-01-01")).toMatchObject({ totalTokens: 0, costUsd: 0, byDay: [] });
  for (const since of ["lately", "2026-02-31", "1h30"]) {
    expect((await world.tangle(["usage", "--since", since])).exitCode).toBe(64);
  }
  const inTokyo = await world.ok(["usage", "--json", "--since", "2026-03-01T05:00"], { env: { TZ: "Asia/Tokyo" } });
  expect(inTokyo.json.since).toBe("2026-03-01T05:00:00.000Z");
});
