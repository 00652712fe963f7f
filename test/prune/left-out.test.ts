// Work that a diff leaves out is named and kept, however its sandbox would go.
import { expect, test } from "bun:test";
import { join } from "node:path";
import { batchRun, CALL_MODEL, standIn } from "../batch/support.ts";
import { commands, graphFile, route } from "../graph/support.ts";
import { createWorld, type World } from "../support/world.ts";

const HIDE = "mkdir -p lib dist; echo source > lib/util.js; echo built > dist/a.js; echo 1 > seen";
const project = (world: World) => world.repo({ ".gitignore": "lib\ndist\n" });
const sandboxIds = async (world: World) => (await world.ok(["sandbox", "list", "--json"])).json.map(({ id }) => id);

async function prune(world: World) {
  await world.ok(["engine", "stop"]);
  return (await world.ok(["prune", "--older-than", "0", "--json"])).json;
}

/** Prunes, and then runs each note's command as it is printed. */
async function recover(world: World, notes: string[], repo: string) {
  await prune(world);
  expect(notes.join()).not.toContain("dist");
  for (const note of notes) await world.ok(note.split(": tangle ")[1].split(" "), { cwd: repo });
  expect(await Bun.file(join(repo, "lib/util.js")).text()).toBe("source\n");
}

test("a failed check, delete and prune name hidden source, and prune waits until it is applied", async () => {
  await using world = createWorld();
  standIn(world, `${HIDE}\n${CALL_MODEL}\nanswer done`);
  const repo = await project(world);
  const flags = ["--from", repo, "--harness", "claude-code", "--verify", "cat lib/util.js", "--json"];
  const { json } = await world.tangle(["agent", "prompt", "Work", ...flags]);
  const { sandboxId, changes } = json;
  expect(json).toMatchObject({
    errorCode: "VERIFY_FAILED",
    error: expect.stringContaining("leaves out some of the agent's work"),
    changes: { notes: [expect.stringContaining("lib/util.js")] },
  });
  await world.ok(["sandbox", "apply", sandboxId]);
  const refused = await world.tangle(["sandbox", "delete", sandboxId]);
  expect([refused.exitCode, refused.stderr]).toEqual([64, expect.stringContaining("lib/util.js")]);
  await recover(world, [...changes.notes, `Then: tangle sandbox apply ${sandboxId}`], repo);
  await prune(world);
  expect(await sandboxIds(world)).toEqual([]);
});

test("a worktree in /tmp outlasts a stop, though no diff was taken", async () => {
  await using world = createWorld({ ordinary: true });
  const repo = await project(world);
  const id = await world.create("--from", repo);
  await world.exec(id, `git worktree add -q /tmp/fix; cd /tmp/fix; ${HIDE}`);
  await world.ok(["sandbox", "stop", id]);
  await world.exec(id, "test ! -e /tmp/fix && git worktree prune");
  const { notes } = (await world.ok(["sandbox", "diff", id, "--json"])).json;
  await recover(world, [...notes, `Then: tangle sandbox apply ${id}`], repo);
});

test("a batch keeps only the sandboxes with such work", async () => {
  await using world = createWorld();
  standIn(
    world,
    `case "$prompt" in *"task 0"*) ${HIDE};; *) mkdir dist; echo 1 > dist/a.js;; esac\n${CALL_MODEL}\nanswer done`,
  );
  const repo = await project(world);
  const { batchId, results } = (await world.ok(batchRun(2, "--from", repo))).json;
  expect(await sandboxIds(world)).toEqual([results[0].sandboxId]);
  expect(results[1].notes).toBeUndefined();
  for (const words of [[], ["t0", "a"]])
    expect((await world.ok(["batch", "show", batchId, ...words])).stdout).toContain("git add -f -- lib/util.js");
  await world.ok(["batch", "apply", batchId, "t0", "a"]);
  await recover(world, results[0].notes, repo);
});

test("fleet run keeps its fleet", async () => {
  await using world = createWorld();
  standIn(world, `${HIDE}; rm seen\n${CALL_MODEL}\nanswer done`);
  const repo = await project(world);
  const run = ["fleet", "run", "Work", "--agents", "1", "--harness", "claude-code", "--from", repo];
  expect((await world.ok(run)).stdout).toContain("git add -f -- lib/util.js");
  const { deleted, results } = (await world.ok([...run, "--json"])).json;
  expect(deleted).toBe(false);
  await recover(world, results[0].notes, repo);
});

test("a graph keeps the lane, through a merge and a rewind", async () => {
  await using world = createWorld();
  const repo = await project(world);
  const nodes = commands({
    start: "echo 0",
    plain: "echo 1 | tee plain",
    hiding: `${HIDE}; rm seen; echo 0`,
    end: "echo 0",
  });
  const edges = [route("start", ["plain", "hiding"]), route(["plain", "hiding"], "end")];
  const file = graphFile(world, { nodes, edges, entry: ["start"] });
  const { runId, changes } = (await world.ok(["graph", "run", file, "--from", repo, "--json"])).json;
  expect(await sandboxIds(world)).toHaveLength(1);
  expect((await world.ok(["graph", "run", "--resume", runId, "--rewind", "end"])).stdout).toContain(changes.notes[0]);
  expect((await world.ok(["graph", "apply", runId])).stderr).toContain("lib/util.js");
  await recover(world, changes.notes, repo);
});

test("a supervisor hears of it, and the worker's sandbox stays", async () => {
  await using world = createWorld();
  standIn(world, `${HIDE}\n${CALL_MODEL}\nanswer done`);
  const moves = [
    { tool: "spawn_worker", input: { task: "Work" } },
    { tool: "await_event", input: {} },
    { tool: "submit_result", input: { summary: "Done." } },
  ];
  let heard = "";
  world.model.setScript(({ tools, toolResults }) => {
    heard += JSON.stringify(toolResults);
    return tools.includes("spawn_worker") ? moves[toolResults.length] : { text: "Done." };
  });
  const cwd = await project(world);
  const { runId, sandboxId, changes, workers } = (await world.ok(["supervise", "Work", "--json"], { cwd })).json;
  expect(heard).toContain("lib/util.js");
  expect(await sandboxIds(world)).toContain(workers[0].sandboxId);
  expect((await world.ok(["supervise", "--resume", runId])).stdout).toContain(changes.notes[0]);
  await world.ok(["sandbox", "apply", sandboxId]);
  await recover(world, changes.notes, cwd);
});
