import { expect, test } from "bun:test";
import { batchRun, CALL_MODEL, standIn, statuses } from "../batch/support.ts";
import { createWorld } from "../support/world.ts";

/** A git that is killed the first time that it runs `command` after the agent has finished. */
function worldWhereGitDies(command: string) {
  const world = createWorld();
  const git = `#!/bin/sh
case " $* " in *" ${command} "*) rm .git/finished 2> /dev/null && kill -9 $$ ;; esac
exec ${Bun.which("git")} "$@"`;
  world.write("bin", { git });
  // The pause lets the turn's first checkpoint, which runs git too, get out of the way.
  standIn(world, `sleep .5\n${CALL_MODEL}\necho new > work.txt; touch .git/finished; answer Done`);
  return world;
}

// The failure of `cat-file` is otherwise taken for an answer.
test.each(["pack-objects", "cat-file"])("a killed git %s is reported as that, and no work is lost", async (command) => {
  await using world = worldWhereGitDies(command);
  const box = await world.create("--from", await world.repo());
  await world.ok(["agent", "prompt", box, "Work", "--harness", "claude-code"]);
  const failed = await world.tangle(["sandbox", "diff", box]);
  expect(failed.stderr).toContain(`git ${command} was killed`);
  expect(failed.exitCode).toBe(69);
  expect((await world.ok(["sandbox", "diff", box])).stdout).toContain("+new");
});

test("a batch reads the changes again, and does not pay for the agent twice", async () => {
  await using world = worldWhereGitDies("pack-objects");
  const { json } = await world.ok(batchRun(1, "--from", await world.repo(), "--verify", "test -f work.txt"));
  expect(statuses(json)).toEqual(["passed"]);
  expect(json.results[0].retries).toBe(1);
  expect(world.model.requests).toHaveLength(1);
});
