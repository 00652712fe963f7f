import { expect, test } from "bun:test";
import { startServer } from "../server/support.ts";
import { createWorld } from "../support/world.ts";
import { batchRun, CALL_MODEL, standIn } from "./support.ts";

const WORK = `case "$prompt" in
  *0*) printf 'é\\r\\nno newline' > a.txt; printf '\\0\\377' > new.bin; mv old.txt 'new name.txt';;
  *2*) printf 'caf\\351\\n' > a.txt;;
esac`;

test("a dry run counts and prices a batch from past ones, and predictions apply with git", async () => {
  await using world = createWorld();
  standIn(world, `${CALL_MODEL}\n${WORK}\nanswer Done`);
  const repo = await world.repo({ "a.txt": "one\n", "old.txt": "kept\n" });
  const flags = ["--backend", "b=claude-code:claude-sonnet-4-6", "--reps", "2", "--from", repo];
  const plan = async (...more: string[]) => (await world.tangle(batchRun(3, ...more, "--dry-run"))).json;

  expect(await plan(...flags, "--predictions", "p.jsonl")).toMatchObject({
    executions: 12,
    likelyCostUsd: null,
    backends: [{ likelyCostUsd: null, basis: null }, { executions: 6 }],
  });
  for (const [bad, said] of [
    [["--from", "nowhere"], "nowhere"],
    [["--runtime", "local", "--environment", "debian"], "environment"],
    [["--predictions", "nowhere/p.jsonl"], "--predictions cannot write"],
    [["--trajectories", `${repo}/a.txt/out`], "is not a folder"],
  ] as const)
    expect(JSON.stringify((await plan(...bad)).error)).toContain(said);
  expect([(await world.ok(["runs", "list", "--all", "--json"])).json.runs, world.model.served.totalTokens]).toEqual([
    [],
    0,
  ]);

  const run = await world.ok(batchRun(3, ...flags, "--idempotency-key", "k", "--predictions", "p.jsonl"));
  expect(await world.sh("ls p.*")).toBe("p.a.rep1.jsonl\np.a.rep2.jsonl\np.b.rep1.jsonl\np.b.rep2.jsonl\n");
  const rows = Bun.JSONL.parse(await world.sh("cat p.b.rep2.jsonl")) as { model_patch: string }[];
  const model_name_or_path = "b__claude-code__claude-sonnet-4-6.rep2";
  expect<unknown>(rows).toEqual([
    { instance_id: "t0", model_name_or_path, model_patch: expect.any(String) },
    { instance_id: "t1", model_name_or_path, model_patch: "" },
  ]);
  const shown = await world.ok(["batch", "show", run.json.batchId, "--predictions", "q.jsonl", "--trajectories", "t"]);
  expect(shown.stderr).toContain("t2 on b #2 has no prediction");
  expect(await world.sh("cmp p.b.rep2.jsonl q.b.rep2.jsonl && ls t/*/t?.rep?.json | wc -l")).toBe("12\n");

  const priced = await plan(...flags);
  expect(priced.likelyCostUsd).toBeCloseTo(run.json.costUsd, 8);
  expect(priced.backends[1].basis).toMatchObject({ scope: "this-project", runs: 1 });
  expect(await plan(...flags, "--idempotency-key", "k")).toMatchObject({ totalExecutions: 12, executions: 0 });
  const elsewhere = batchRun(3, "--backend", "b=claude-code:claude-opus-4-6", "--dry-run");
  const { stdout } = await world.ok(elsewhere.filter((word) => word !== "--json"));
  expect(stdout).toMatch(/executions in other projects, at \$0.*\nb .* unknown .*Likely cost:? +unknown/s);

  world.write(".", { "patch.diff": rows[0]?.model_patch ?? "" });
  const applied = await world.sh("git apply ../patch.diff && cat new*.txt a.txt && od -An -tx1 new.bin", repo);
  expect(applied).toBe("kept\né\r\nno newline 00 ff\n");
});

test("a dry run, predictions and trajectories all work through a server", async () => {
  await using server = await startServer();
  standIn(server.world, "echo made > new.txt; answer Done");
  const alice = await server.client();
  const args = batchRun(1, "--from", await alice.repo(), "--predictions", "p.jsonl", "--trajectories", "t");
  expect((await alice.ok([...args, "--dry-run"])).json).toMatchObject({ executions: 1, likelyCostUsd: null });
  await alice.ok(args);
  expect(await alice.sh("cat p.jsonl t/a/t0.json")).toMatch(/\+made.*"task 0".*"Done"/s);
});
