// What an operator relies on: restarts under a waiting client, backups and metrics.
import { expect, test } from "bun:test";
import { existsSync, readdirSync, statSync } from "node:fs";
import { batchRun, CALL_MODEL, standIn, statuses } from "../batch/support.ts";
import { commands, graphFile, route, startWitness } from "../graph/support.ts";
import { type Server, startServer } from "../server/support.ts";
import { until } from "../support/world.ts";

/** Lets the stand-in's calls through, but for the first with each of these prompts. */
function holdOnce({ model, world }: Server, ...prompts: string[]) {
  standIn(world, `echo "$prompt" > work\n${CALL_MODEL}\nanswer done`);
  const asked: string[] = [];
  model.setScript(async ({ prompt }) => {
    const isFirst = !asked.includes(prompt);
    asked.push(prompt);
    if (isFirst && prompts.includes(prompt)) await new Promise(() => {});
    return { text: "Go." };
  });
  return asked;
}

test.concurrent.each(["SIGKILL", "SIGTERM"])(
  "a prompt and a batch ride out a %s, and a cancelled run stays so",
  async (signal) => {
    await using server = await startServer();
    const alice = await server.client();
    const asked = holdOnce(server, "task 1", "alone", "unwanted");
    const source = ["--from", await alice.repo(), "--verify", "test -s work"];
    const prompt = (text: string) =>
      alice.start(["agent", "prompt", text, "--harness=claude-code", ...source, "--json"]);
    const batch = alice.start(batchRun(3, "--concurrency", "1", ...source));
    const [wanted, unwanted] = [prompt("alone"), prompt("unwanted")];
    await until(() => asked.length === 4);
    const { runs } = (await alice.ok(["runs", "list", "--all", "--json"])).json;

    unwanted.child.kill("SIGSTOP");
    expect((await server.kill(signal)).stderr).not.toContain('"fault"');
    await server.restart();
    await alice.ok(["runs", "cancel", runs.find(({ task }) => task === "unwanted").id]);
    unwanted.child.kill("SIGCONT");

    expect(await wanted.finished).toMatchObject({
      exitCode: 0,
      json: { success: true, verification: { passed: true } },
    });
    const { json, exitCode } = await batch.finished;
    expect([exitCode, json.status, statuses(json)]).toEqual([0, "completed", ["passed", "passed", "passed"]]);
    expect((await unwanted.finished).json.success).toBe(false);
    expect(asked.sort()).toEqual(["alone", "alone", "task 0", "task 1", "task 1", "task 2", "unwanted"]);
  },
);

test.concurrent("a fleet rides out a restart, and calls no agent failed for it", async () => {
  await using server = await startServer();
  const alice = await server.client();
  const asked = holdOnce(server, "Work");
  const fleet = alice.start([
    "fleet",
    "run",
    "Work",
    "--agents=1",
    "--harness=claude-code",
    "--from",
    await alice.repo(),
  ]);
  await until(() => asked.length === 1);
  await server.kill("SIGTERM");
  await server.restart();
  const { exitCode, stderr } = await fleet.finished;
  expect([exitCode, stderr.match(/cancelled|could not be saved/), stderr.match(/^.*Fleet .*$/gm)]).toEqual([
    0,
    null,
    [expect.any(String)],
  ]);
});

test.concurrent.each([false, true])(
  "a backup of a busy server restores whole (as an ordinary user: %p)",
  async (ordinary) => {
    await using server = await startServer({ ordinary });
    const { world } = server;
    const [alice, bob] = [await server.client("alice"), await server.client("bob")];
    const asked = holdOnce(server, "task 1");
    const repo = await alice.repo({ "gone/a": "1", "replaced/old": "2" });
    const box = await alice.create("--from", repo);
    await alice.exec(
      box,
      "rm -r gone replaced; mkdir replaced; echo new > replaced/new; echo 1 > locked; chmod 0 locked",
    );
    const listing = "find . -name .git -prune -o -printf '%p %m\\n' | sort; cat replaced/new";
    const before = await alice.exec(box, listing);
    await alice.ok(["permissions", "add", box, "--userId", "bob", "--role", "viewer"]);
    const batch = batchRun(2, "--from", repo, "--concurrency", "1", "--verify", "test -s work", "--detach");
    const { runId } = (await alice.ok(batch)).json;
    await until(() => asked.length === 2);

    world.write(".tangle", { "config.json": "{}" });
    await world.ok(["serve", "backup", "backup.tgz"]);
    expect(statSync(`${world.home}/backup.tgz`).mode & 0o777).toBe(0o600);
    const refusal = async (...args: string[]) => (await world.tangle(["serve", ...args, "--json"])).json.error.code;
    expect([await refusal("backup", "backup.tgz"), await refusal("restore", "backup.tgz")]).toEqual([
      "CONFLICT",
      "CONFLICT",
    ]);

    await server.kill();
    await world.sh("mv .tangle lost; head -c -9 backup.tgz > cut.tgz; tar czf other.tgz cut.tgz");
    for (const file of ["cut.tgz", "other.tgz"]) expect(await refusal("restore", file)).toBe("FILE_INVALID");
    expect(readdirSync(world.tangleHome)).toEqual([]);
    world.write(".tangle", { "config.json": "{ }" });
    expect(await world.sh(`cat backup.tgz | ${world.binary} serve restore - 2>&1`)).toContain("config.restored.json");
    await server.restart();

    expect(await alice.exec(box, listing)).toBe(before);
    expect((await bob.ok(["sandbox", "list"])).stdout).toContain("alice/");
    await alice.ok(["runs", "wait", runId]);
    expect(statuses((await alice.ok(["batch", "show", runId, "--json"])).json)).toEqual(["passed", "passed"]);
    expect(asked).toEqual(["task 0", "task 1", "task 1"]);
  },
);

test.concurrent("a stopping server lets a turn finish, and leaves the next to its successor", async () => {
  await using server = await startServer({ flags: ["--drain", "100"] });
  const alice = await server.client();
  holdOnce(server);
  const asked: string[] = [];
  server.model.setScript(async ({ prompt }) => {
    if (asked.push(prompt) === 1) await until(() => server.logs().some(({ event }) => event === "stopping"));
    return { text: "Go." };
  });
  const batch = alice.start(batchRun(2, "--concurrency", "1"));
  await until(() => asked.length === 1);
  await server.kill("SIGTERM");
  expect(asked).toEqual(["task 0"]);
  await server.restart();
  const { json } = await batch.finished;
  expect(statuses(json)).toEqual(["passed", "passed"]);
  expect(json.results).toMatchObject([{ retries: 0 }, { retries: 0 }]);
  expect(asked).toEqual(["task 0", "task 1"]);
});

test.concurrent("a stopping server lets a graph's command finish, and leaves the next to its successor", async () => {
  using witness = startWitness();
  await using server = await startServer({ flags: ["--drain", "100", ...witness.flags] });
  const alice = await server.client();
  const graph = graphFile(alice, {
    nodes: commands({ a: witness.call, b: witness.call }),
    entry: ["a"],
    edges: [route("a", "b")],
  });
  witness.hold("a#1");
  const running = alice.start(["graph", "run", graph, "--cloud", "--json", ...witness.flags], {
    cwd: await alice.repo(),
  });
  await until(() => witness.calls.length === 1 || running.child.exitCode !== null);
  const stopped = server.kill("SIGTERM");
  // Longer than a server with nothing to wait for takes to stop.
  await Promise.race([stopped, Bun.sleep(2000)]);
  witness.release("a#1");
  await stopped;
  expect(witness.calls).toEqual(["a#1"]);
  await server.restart();
  expect([(await running.finished).exitCode, witness.calls]).toEqual([0, ["a#1", "b#1"]]);
});

test.concurrent("work that ends while its server stops is applied from the next one, however late that comes", async () => {
  await using server = await startServer({ flags: ["--drain", "100"] });
  const alice = await server.client();
  holdOnce(server);
  server.model.setScript(async () => {
    await until(() => server.logs().some(({ event }) => event === "stopping"));
    return { text: "Go." };
  });
  const repo = await alice.repo();
  const prompt = alice.start(["agent", "prompt", "Write", "--harness=claude-code", "--from", repo, "--apply"]);
  await until(() => server.model.requests.length === 1);
  await server.kill("SIGTERM");
  await until(() => prompt.output("stderr").includes("waiting for it") || prompt.child.exitCode !== null);
  await server.restart();
  expect((await prompt.finished).exitCode).toBe(0);
  expect(await alice.sh("cat work", repo)).toBe("Write\n");
});

test.concurrent("Ctrl-C says so when it cannot stop a run that will go on", async () => {
  await using server = await startServer();
  const alice = await server.client();
  const graph = graphFile(alice, { nodes: [{ id: "a", run: "sleep 100" }], entry: ["a"] });
  const running = alice.start(["graph", "run", graph, "--cloud"], { cwd: await alice.repo() });
  await until(() => running.output("stderr").includes("Run run_"));
  await server.kill();
  running.child.kill("SIGINT");
  expect((await running.finished).stderr).toMatch(/could not be stopped.*tangle runs cancel run_/);
});

test.concurrent("Prometheus's own parser reads the metrics, which are not on the users' port", async () => {
  await using server = await startServer({ flags: ["--metrics-port", "0"] });
  const alice = await server.client();
  holdOnce(server);
  const { json } = await alice.ok(["agent", "prompt", await alice.create(), "Go", "--harness=claude-code", "--json"]);
  expect((await server.call("GET /metrics")).status).toBe(401);

  const { metricsUrl } = server.logs().find(({ event }) => event === "listening");
  const parse = `import json, sys
from prometheus_client.parser import text_string_to_metric_families as read
print(json.dumps({" ".join([s.name, *s.labels.values()]): s.value for f in read(sys.stdin.read()) for s in f.samples}))`;
  server.world.write(".", { "parse.py": parse });
  const scrape = async () => JSON.parse(await server.world.sh(`curl -sf ${metricsUrl} | /usr/bin/python3 parse.py`));
  await scrape();
  expect(await scrape()).toMatchObject({
    "tangle_requests_total 401": 1,
    "tangle_running_sandboxes alice": 1,
    "tangle_runs alice completed": 1,
    "tangle_model_calls_total alice claude-sonnet-4-6": 1,
    "tangle_model_tokens_total alice claude-sonnet-4-6": json.usage.totalTokens,
    "tangle_model_cost_usd_total alice claude-sonnet-4-6": json.costUsd,
  });
});

test.concurrent("a schema that takes for ever to match holds up nobody else", async () => {
  await using server = await startServer();
  const alice = await server.client();
  const answer = JSON.stringify(Array(2000).fill(`${"a".repeat(40)}!`));
  const marker = `${server.world.home}/asked`;
  standIn(
    server.world,
    `${CALL_MODEL.replace("$prompt", "Go")}\ncat <<'END'\n${JSON.stringify({ type: "result", result: answer })}\nEND`,
  );
  server.model.setScript(async () => {
    await Bun.write(marker, "");
    return { text: "Go." };
  });
  const output = { type: "array", items: { type: "string", pattern: "^(a+)+$" } };
  const graph = graphFile(alice, { nodes: [{ id: "a", profile: { harness: "claude-code" }, output }], entry: ["a"] });
  const running = alice.start(["graph", "run", graph, "--cloud", "--json"], { cwd: await alice.repo() });
  await until(() => existsSync(marker) || running.child.exitCode !== null);
  const isChecking = async () =>
    (await server.world.sh(`pgrep -P ${server.pid()} -f 'internal schema' || true`)) !== "";
  await until(async () => running.child.exitCode !== null || (await isChecking()));
  expect(running.output("stdout")).toBe("");
  expect((await server.call("GET /health")).status).toBe(200);
  expect(await isChecking()).toBe(true);
  running.child.kill("SIGINT");
  await running.finished;
  await until(async () => !(await isChecking()));
});
