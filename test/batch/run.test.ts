// A batch as a run, and Tangle's own route as a view of one.
import { expect, test } from "bun:test";
import { startServer } from "../server/support.ts";
import { createWorld } from "../support/world.ts";
import { batchRun, CALL_MODEL, standIn, statuses } from "./support.ts";

test("a detached batch is waited for, and its executions are results that can be applied", async () => {
  await using world = createWorld();
  standIn(world, 'echo "$prompt" > work.txt; answer Done');
  const cwd = await world.repo();
  const args = batchRun(2, "--from", ".", "--reps", "2", "--verify", "grep 0 work.txt", "--detach", "--name", "n");
  expect((await world.tangle([...args, "--stream"], { cwd })).exitCode).toBe(64);
  const { runId } = (await world.ok(args, { cwd })).json;

  const { exitCode, json } = await world.tangle(["runs", "wait", "n", "--json"]);
  expect([exitCode, json.status, json.verdict]).toEqual([1, "completed", "failed"]);
  expect(json.report).toEqual((await world.ok(["batch", "show", "n", "--json"])).json);
  expect(json.report).toMatchObject({ runId, batchId: runId, totalSuccess: 2 });
  const verdicts = json.results.map(({ name, verdict }) => `${name} ${verdict}`).sort();
  expect(verdicts).toEqual(["t0/a#1 passed", "t0/a#2 passed", "t1/a#1 failed", "t1/a#2 failed"]);
  expect((await world.ok(["runs", "logs", "n"])).stdout).toContain("task.failed t1 on a #2");

  await world.ok(["apply", "--result", "t0/a#2"], { cwd });
  expect(await world.sh("cat work.txt", cwd)).toBe("task 0\n");
  await world.ok(["runs", "delete", "n", "--force"]);
  expect((await world.ok(["batch", "list", "--json"])).json).toEqual([]);
});

test("runs resume runs what has no verdict, and deleting the run leaves its persistent sandboxes", async () => {
  await using world = createWorld();
  standIn(world, `${CALL_MODEL}\nanswer Done`);
  const args = batchRun(2, "--persistent", "--reuse-key", "w");
  const { json } = await world.tangle(args, { env: { ANTHROPIC_API_KEY: "bad" } });
  expect(statuses(json)).toEqual(["errored", "errored"]);
  expect(statuses((await world.ok(["runs", "resume", json.runId, "--json"])).json.report)).toEqual([
    "passed",
    "passed",
  ]);
  await world.ok(["batch", "delete", json.runId, "--force"]);
  expect((await world.ok(["sandbox", "list", "--json"])).json).toHaveLength(2);
});

test("a failed set-up leaves its key free", async () => {
  await using world = createWorld();
  standIn(world, "answer Done");
  const args = batchRun(1, "--from", await world.repo(), "--idempotency-key", "k", "--setup");
  expect((await world.tangle([...args, "false"])).json.error.code).toBe("SETUP_FAILED");
  const { batchId } = (await world.ok([...args, "true"])).json;
  expect((await world.ok(["batch", "list", "--json"])).json).toMatchObject([{ batchId }]);
});

test("Tangle's route starts a run, replays it by its key, and refuses other work under that key", async () => {
  await using server = await startServer();
  standIn(server.world, "answer Done");
  const alice = await server.client();
  const send = (message: string) =>
    server.call("POST /v1/sandboxes/batch/run", {
      key: alice.key,
      headers: { "idempotency-key": "k" },
      body: { tasks: [{ id: "t", message }], backends: [{ id: "a", type: "claude-code" }] },
    });
  const eventsOf = async (response: Response) => (await response.text()).match(/(?<=^event: )(batch|task|run).*/gm);
  expect(await eventsOf(await send("Go"))).toEqual([
    "batch.started",
    "task.started",
    "task.completed",
    "batch.completed",
  ]);
  expect(await eventsOf(await send("Go"))).toEqual(["batch.started", "task.completed", "batch.completed"]);
  expect((await send("Other")).status).toBe(409);
  expect((await alice.ok(["runs", "show", "k", "--json"])).json).toMatchObject({ kind: "batch", status: "completed" });
});
