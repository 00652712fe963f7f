import { expect, test } from "bun:test";
import { standIn } from "../batch/support.ts";
import { createWorld } from "../support/world.ts";

test("the command that a timed-out prompt prints goes on with its work, and checks it", async () => {
  await using world = createWorld();
  // The first attempt never ends, and the second outlasts the first's timeout.
  standIn(world, `[ -e begun ] || { touch begun; sleep 600; }; sleep 4; touch ended; answer "Done."`);
  const cwd = await world.repo();
  const check = "test -f begun && test -f ended";
  const flags = ["--from", ".", "--harness", "claude-code", "--verify", check, "--timeout", "3s", "--json"];
  const { exitCode, json } = await world.tangle(["agent", "prompt", "Work", ...flags], { cwd });
  expect([exitCode, json.errorCode]).toEqual([1, "TIMEOUT"]);
  expect(json.fix.command).toBe(`tangle runs resume ${json.runId} --timeout 1m`);
  expect((await world.tangle(["runs", "wait", json.runId])).stderr).toContain(json.fix.command);

  const resumed = await world.ok([...json.fix.command.split(" ").slice(1), "--json"]);
  expect(resumed.json).toMatchObject({
    status: "completed",
    verdict: "passed",
    report: { sessionId: json.sessionId, verification: { command: check } },
  });
});
