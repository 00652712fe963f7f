import { expect, test } from "bun:test";
import { createWorld, until } from "../support/world.ts";
import { randomGraph, seeded } from "./random-graph.ts";
import { graphFile, startWitness, visitIds } from "./support.ts";

const SEEDS = Array.from({ length: Number(process.env.TANGLE_TEST_SEEDS ?? 3) }, (_, index) => index + 1);

test.each(SEEDS)("a run that is killed again and again gives the uninterrupted result (seed %d)", async (seed) => {
  await using world = createWorld();
  using witness = startWitness();
  const pick = seeded(seed * 7919);
  const repo = await world.repo({ "start.txt": "start\n" });
  const first = [
    "graph",
    "run",
    graphFile(world, randomGraph(pick, witness.call)),
    "--json",
    "--from",
    repo,
    ...witness.flags,
  ];
  const outcomeOf = async ({ runId, visits }) => ({
    results: Object.fromEntries(visits.map(({ id, result }) => [id, result])),
    patch: (await world.ok(["graph", "diff", runId])).stdout,
  });
  const wanted = await outcomeOf((await world.ok(first)).json);

  witness.calls.length = 0;
  const callsOf = (id: string) => witness.calls.filter((call) => call === id).length;
  const callsWhenFinished = new Map<string, number>();
  let [runId, kills] = ["", 0];
  for (let done = false; !done; ) {
    const running = world.start(runId ? ["graph", "run", "--resume", runId, "--json"] : first);
    const enough = witness.calls.length + 1 + pick(3);
    await until(() => witness.calls.length >= enough || running.child.exitCode !== null);
    runId ||= running.output("stderr").match(/run_\w+/)?.[0] as string;
    await Bun.sleep(pick(150));
    const victim = (["SIGKILL", "SIGKILL", "SIGINT", "engine"] as const)[pick(4)];
    if (running.child.exitCode === null) kills++;
    if (victim === "engine") await world.killEngine();
    else running.child.kill(victim);
    await running.finished;
    const report = await until(async () => {
      const { json } = await world.tangle(["graph", "inspect", runId, "--json"]);
      return json.status !== "running" && json;
    });
    expect(report.status).not.toBe("failed");
    for (const id of visitIds(report)) if (!callsWhenFinished.has(id)) callsWhenFinished.set(id, callsOf(id));
    done = report.status === "completed";
  }

  expect(kills).toBeGreaterThan(0);
  expect(await outcomeOf((await world.ok(["graph", "run", "--resume", runId, "--json"])).json)).toEqual(wanted);
  for (const [id, calls] of callsWhenFinished) expect([id, callsOf(id)]).toEqual([id, calls]);
  expect((await world.ok(["sandbox", "list", "--json"])).json).toEqual([]);
});
