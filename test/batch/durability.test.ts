// Keys, kills, retries and back-off, with a stand-in agent that makes one real call through the gateway.
import { expect, test } from "bun:test";
import { createWorld, processesWith, uniqueSeconds, until, type World } from "../support/world.ts";
import { batchRun, CALL_MODEL, standIn, statuses } from "./support.ts";

function batchWorld(script = `${CALL_MODEL}\necho "$prompt" >> work.txt; answer Done`) {
  const world = createWorld();
  standIn(world, script);
  return world;
}

const asked = (world: World) => world.model.requests.map(({ body }) => body.messages[0].content).sort();
const stored = async (world: World) => (await world.ok(["batch", "list", "--json"])).json[0];

/** Has the model answer the first two tasks, and hold the rest until `release`. */
function holdAfterTwo(world: World) {
  const { promise, resolve } = Promise.withResolvers<void>();
  world.model.setScript(async ({ prompt }) => {
    if (!/task [01]$/.test(prompt)) await promise;
    return { text: "Go" };
  });
  return { release: resolve, reached: () => until(() => asked(world).includes("task 2")) };
}

test("the same key and body replays with no model call, and another body is a conflict", async () => {
  await using world = batchWorld();
  expect((await world.tangle(batchRun(2, "--idempotency-key", "k", "--replay-only"))).json.error.code).toBe(
    "NOT_FOUND",
  );
  const [first, joined] = await Promise.all([1, 2].map(() => world.ok(batchRun(2, "--idempotency-key", "k"))));
  await world.killEngine();
  const replayed = await world.ok(batchRun(2, "--idempotency-key", "k", "--concurrency", "1"));
  expect([joined.json, replayed.json]).toEqual([first.json, first.json]);
  expect(asked(world)).toEqual(["task 0", "task 1"]);
  expect((await world.tangle(batchRun(3, "--idempotency-key", "k"))).json.error.code).toBe("CONFLICT");
});

test("a keyed batch outlives its client", async () => {
  await using world = batchWorld();
  const hold = holdAfterTwo(world);
  const args = batchRun(4, "--idempotency-key", "k", "--concurrency", "1");
  const { child } = world.start(args);
  await hold.reached();
  child.kill("SIGKILL");
  await child.exited;
  hold.release();
  await until(async () => (await stored(world)).status === "completed");
  expect((await world.ok([...args, "--replay-only"])).json.totalSuccess).toBe(4);
  expect(world.model.requests).toHaveLength(4);
});

test("after the engine is killed it goes on when rejoined, from the same files, paying again only for the cut turn", async () => {
  await using world = batchWorld(`echo "$prompt" >> work.txt\n${CALL_MODEL}\nanswer "$(cat README.md)"`);
  const repo = await world.repo();
  const hold = holdAfterTwo(world);
  const args = batchRun(4, "--from", repo, "--concurrency", "1");
  const running = world.start(args);
  await hold.reached();
  await world.killEngine();
  const { batchId, status } = await stored(world);
  expect([status, (await running.finished).json.error.nextStep]).toEqual([
    "interrupted",
    expect.stringContaining(batchId),
  ]);
  hold.release();
  await world.sh("echo edited > README.md", repo);

  const { json } = await world.ok([...args, "--idempotency-key", batchId]);
  expect(asked(world)).toEqual(["task 0", "task 1", "task 2", "task 2", "task 3"]);
  expect(json.results[2]).toMatchObject({ response: "hello", retries: 1, costUsd: null, changes: { additions: 1 } });
  expect(await world.sh("ls .tangle/sandboxes")).toBe("");
});

test("a crash during a check does not run the agent again, nor forget its time", async () => {
  await using world = batchWorld(`${CALL_MODEL}\nsleep 2; echo 1 > work.txt; answer Done`);
  const seconds = uniqueSeconds();
  // /usr is all that the check shares with this machine, besides the folders on PATH.
  world.write("bin", { check: `#!/bin/sh\ntest -e work.txt && sleep ${seconds}` });
  const args = batchRun(1, "--verify", "check", "--idempotency-key", "k");
  world.start(args);
  await until(() => processesWith(`sleep ${seconds}`).length > 0);
  await world.killEngine();
  world.write("bin", { check: "#!/bin/sh\ntest -e work.txt" });
  const { json } = await world.ok(args);
  expect([statuses(json), asked(world)]).toEqual([["passed"], ["task 0"]]);
  expect(json.results[0].durationMs).toBeGreaterThan(2000);
});

test("kill -9 of the client of a batch with no key leaves nothing running", async () => {
  const seconds = uniqueSeconds();
  await using world = batchWorld(`sleep ${seconds}`);
  const { child } = world.start(batchRun(5, "--concurrency", "2"));
  await until(() => processesWith(`sleep ${seconds}`).length === 2);
  child.kill("SIGKILL");
  await until(async () => (await stored(world)).status === "cancelled");
  expect([processesWith(`sleep ${seconds}`), await world.sh("ls .tangle/sandboxes")]).toEqual([[], ""]);
});

test("a task's timeout ends its agent, and counts as its failure", async () => {
  const seconds = uniqueSeconds();
  await using world = batchWorld(`touch early; sleep ${seconds}; touch late`);
  const { exitCode, json } = await world.tangle(batchRun(1, "--timeout", "1000"));
  expect([exitCode, processesWith(`sleep ${seconds}`)]).toEqual([1, []]);
  expect(json.results).toMatchObject([{ status: "failed", errorCode: "TIMEOUT", retries: 0, changes: { files: 1 } }]);
});

test("Ctrl-C cancels even a keyed batch, exits 130 and keeps what finished; sent again, it runs the rest", async () => {
  await using world = batchWorld();
  const hold = holdAfterTwo(world);
  const args = batchRun(4, "--idempotency-key", "k", "--concurrency", "1");
  const running = world.start(args);
  await hold.reached();
  running.child.kill("SIGINT");
  const { exitCode, stderr, json } = await running.finished;
  expect([exitCode, stderr]).toEqual([130, expect.stringContaining("Batch cancelled.")]);
  expect(statuses(json)).toEqual(["passed", "passed", "cancelled", "cancelled"]);
  hold.release();
  expect((await world.ok(args)).json.totalSuccess).toBe(4);
  expect(asked(world)).toEqual(["task 0", "task 1", "task 2", "task 2", "task 3"]);
});

test("three sandboxes of twenty that fail to start are errored, outside the pass rate, and only they run again", async () => {
  await using world = batchWorld();
  const bwrap = (refusal: string) => `#!/bin/sh\n${refusal}\nexec ${Bun.which("bwrap")} "$@"`;
  world.write("bin", {
    bwrap: bwrap('case "$*" in */bat_*-[357]-[0-9]/passwd*) echo "No space left" >&2; exit 1;; esac'),
  });
  const args = batchRun(20, "--idempotency-key", "k", "--concurrency", "6");
  const { exitCode, json } = await world.tangle(args);
  expect(exitCode).toBe(1);
  expect(json).toMatchObject({ successRate: 100, totalRetries: 6, counts: { passed: 17, failed: 0, errored: 3 } });
  expect(json.results[3].error).toContain("No space left");

  world.write("bin", { bwrap: bwrap("") });
  expect((await world.tangle([...args, "--replay-only"])).json.counts.errored).toBe(3);
  world.model.requests.length = 0;
  expect((await world.ok(args)).json.totalSuccess).toBe(20);
  expect(asked(world)).toEqual(["task 3", "task 5", "task 7"]);
});

test("a provider that fails for a while costs a counted retry, and 429 lowers the concurrency", async () => {
  await using world = batchWorld();
  let failures = 0;
  world.model.setScript(({ prompt }) =>
    prompt === "task 0" && failures++ < 2
      ? { status: 429, headers: { "retry-after": failures === 1 ? "0" : "900" } }
      : { text: "Go" },
  );
  const { json, stderr } = await world.ok(batchRun(3, "--concurrency", "4", "--stream"));
  expect([json.totalSuccess, json.totalRetries]).toEqual([3, 1]);
  expect(stderr).toMatch(/only 2 will run at once[\s\S]*task\.retry t0 on a, attempt 2/);
});

test("a bad key stops its backend at the first refusal, and a missing one stops the batch before it starts", async () => {
  await using world = batchWorld();
  const { json } = await world.tangle(batchRun(5, "--concurrency", "1"), { env: { ANTHROPIC_API_KEY: "bad" } });
  expect([json.counts.errored, json.byBackend.a.interval, world.model.requests.length]).toEqual([5, null, 1]);
  const keyless = await world.tangle(batchRun(1, "--backend", "b=codex"), { env: { OPENAI_API_KEY: undefined } });
  expect([keyless.exitCode, keyless.json.error.what]).toEqual([77, expect.stringContaining("Backend b:")]);
});

test("a persistent batch keeps its sandboxes, and the next with that reuse key works on in them", async () => {
  await using world = batchWorld();
  const request = {
    tasks: [{ id: "t", message: "first" }],
    backends: [{ id: "a", type: "claude-code" }],
    persistent: true,
    reuseKey: "w",
  };
  world.write(".", { "request.json": JSON.stringify(request) });
  const first = (await world.ok(["batch", "run", "--request", "~/request.json", "--json"])).json;
  await world.ok([
    "batch",
    "run",
    "--task",
    "t=second",
    "--backend",
    "a=claude-code",
    "--persistent",
    "--reuse-key",
    "w",
  ]);
  expect(first.cleanup.mode).toBe("persistent");
  expect(await world.exec(first.results[0].sandboxId, "cat work.txt")).toBe("first\nsecond\n");
});

test("repeats are counted, and six tasks that one backend always wins name it the winner", async () => {
  await using world = batchWorld('case "$*" in *--model=good*) touch fixed;; esac; answer Done');
  const flags = ["--backend", "b=claude-code:good", "--verify", "test -e fixed", "--reps", "2"];
  const { json } = await world.tangle(batchRun(6, ...flags));
  expect(json).toMatchObject({ totalExecutions: 24, totalSuccess: 12, comparison: { winner: "b" } });
  expect((await world.ok(["batch", "show", json.batchId, "t3", "b", "--rep", "2", "--json"])).json).toMatchObject({
    rep: 2,
    success: true,
  });
});

test("a reuse key is refused for sandboxes with other rules, and while another batch is using it", async () => {
  await using world = batchWorld();
  const hold = holdAfterTwo(world);
  const args = batchRun(3, "--persistent", "--reuse-key", "w");
  const first = world.start(args);
  await hold.reached();
  expect((await world.tangle(args)).json.error.code).toBe("IN_PROGRESS");
  hold.release();
  await first.finished;
  expect((await world.tangle([...args, "--network", "none"])).json.error.cause).toContain("another --network");
});

test("Ctrl-C during a check does not pay for the agent again", async () => {
  await using world = batchWorld();
  const seconds = uniqueSeconds();
  world.write("bin", { check: `#!/bin/sh\ntest -e work.txt && sleep ${seconds}` });
  const args = batchRun(1, "--verify", "check", "--idempotency-key", "k");
  const running = world.start(args);
  await until(() => processesWith(`sleep ${seconds}`).length > 0);
  running.child.kill("SIGINT");
  expect(statuses((await running.finished).json)).toEqual(["cancelled"]);
  world.write("bin", { check: "#!/bin/sh\ntest -e work.txt" });
  expect([(await world.ok(args)).json.usage, asked(world)]).toEqual([world.model.served, ["task 0"]]);
  expect(await world.sh("ls .tangle/sandboxes")).toBe("");
});

test.each([
  ["SIGTERM", []],
  ["SIGINT", ["--replay-only"]],
] as const)("%s to a keyed client with %p leaves the batch running", async (signal, flags) => {
  await using world = batchWorld();
  const hold = holdAfterTwo(world);
  const args = batchRun(3, "--idempotency-key", "k");
  const owner = world.start(args);
  await hold.reached();
  const leaver = world.start([...args, ...flags]);
  await until(() => leaver.output("stderr").includes("3 tasks"));
  leaver.child.kill(signal);
  expect((await leaver.finished).stderr).toContain("The batch goes on");
  hold.release();
  expect((await owner.finished).json.totalSuccess).toBe(3);
});

test("time that runs out while the provider says 429 is not the agent's failure", async () => {
  await using world = batchWorld();
  world.model.setScript(() => ({ status: 429, headers: { "retry-after": "50" } }));
  const { json } = await world.tangle(batchRun(1, "--timeout", "2000"));
  expect(json.results).toMatchObject([{ status: "errored", errorCode: "PROVIDER_RATE_LIMITED", retries: 2 }]);
});

test("on a login, an agent's own words about /login or a quota are just its failure", async () => {
  await using world = createWorld({ env: { ANTHROPIC_API_KEY: undefined } });
  const claudeAiOauth = {
    accessToken: "dummy-access",
    refreshToken: "dummy-refresh",
    expiresAt: Date.now() + 3600_000,
  };
  world.write(".claude", { ".credentials.json": JSON.stringify({ claudeAiOauth }) });
  standIn(
    world,
    `echo '{"type":"result","is_error":true,"result":"POST /login still gives 401. Disk quota exceeded"}'`,
  );
  expect(statuses((await world.tangle(batchRun(2))).json)).toEqual(["failed", "failed"]);
});
