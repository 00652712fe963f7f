// biome-ignore-all lint/suspicious/noTemplateCurlyInString: graph files have slots of that form

import { afterAll, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createWorld } from "../support/world.ts";
import { byNode, commands, graphFile, route, visit, visitIds } from "./support.ts";

const world = createWorld();
afterAll(() => world[Symbol.asyncDispose]());
const repo = await world.repo({ "old.txt": "old\n", ".gitignore": "out\n" });
const tangle = (...args: string[]) => world.tangle([...args, "--json"], { cwd: repo });
const run = (graph: object, ...flags: string[]) => tangle("graph", "run", graphFile(world, graph), ...flags);
const checks = (id: string, command: string, more = {}) => ({ id, check: { command, ...more } });

test("check nodes always have a result, see their task and evidence, keep outputs and cost an iteration", async () => {
  await world.ok(["secret", "create", "PASSWORD", "hunter-7391"]);
  await world.ok(["secret", "create", "WITHHELD", "other-7391"]);
  const outputs = (...paths: string[]) => ({ outputs: { paths, maxFileBytes: 5, maxTotalBytes: 8 } });
  const graph = {
    params: { word: { default: "a; b" } },
    nodes: [
      checks("first", 'echo ${params.word} "$PASSWORD" "[$WITHHELD]" >&2; echo hi; cat "$GRAPH_INPUT"; exit 3', {
        secrets: ["PASSWORD", "WITHHELD"],
        egress: "none",
      }),
      checks("slow", "echo began; sleep 600", { timeoutMs: 1500 }),
      checks("build", "mkdir out; echo one > out/a; echo old > old.txt", outputs("out/a", "old.txt")),
      checks(
        "short",
        "echo 123456 > big; echo 1234 > b; echo 1234 > c; ln -s b link",
        outputs("out/a", "gone", "link", "big", "b", "c"),
      ),
      checks("last", 'ls "$GRAPH_EVIDENCE"; cat "$GRAPH_EVIDENCE/first.json"'),
    ],
    entry: [{ node: "first", task: { n: 1 } }],
    edges: [
      route("first", "slow"),
      route("slow", "build", { when: { pointer: "/exitCode", equals: null } }),
      route("build", "short"),
      route("short", "last", { evidence: ["first"] }),
    ],
    budget: { maxIterations: 4 },
    check: { node: "last", pointer: "/json/json/n", equals: 1 },
  };
  const capped = await run(graph, "--secret", "PASSWORD");
  expect(capped.json.error.code).toBe("BUDGET_EXHAUSTED");
  expect(capped.stderr).toContain("first runs without WITHHELD");
  expect(capped.stderr).toContain("egress will not apply");
  const { json, stdout } = await tangle(...capped.json.error.fix.command.split(" ").slice(1));
  expect(json).toMatchObject({ outcome: "winner", budget: { total: { tokens: null } } });
  expect(stdout).not.toContain("-7391");
  const resultOf = (id: string) => visit(json, `${id}#1`).result;
  const output = 'hi\n{"n":1}\na; b [redacted:PASSWORD] []\n';
  expect(resultOf("first")).toEqual({ pass: false, exitCode: 3, output, json: { n: 1 } });
  expect(resultOf("slow")).toMatchObject({ pass: false, exitCode: null });
  expect(resultOf("build")).toMatchObject({ pass: true, outputs: { status: "retained" } });
  expect(readFileSync(join(resultOf("build").outputs.folder, "out/a"), "utf8")).toBe("one\n");
  expect(resultOf("short")).toMatchObject({ pass: false, exitCode: 0, outputs: { status: "incomplete" } });
  const kept = resultOf("short").outputs.files.map(({ problem, bytes }) => problem ?? bytes);
  expect(kept).toEqual(["stale", "missing", "missing", "too large", 5, "too large"]);
  expect(resultOf("last").output).toStartWith("first.json\nshort.json\n");
});

test("an output that holds a secret is not kept", async () => {
  await world.ok(["secret", "create", "SIGNING", "hunter-7392"]);
  const terms = { secrets: ["SIGNING"], outputs: { paths: ["out"], maxFileBytes: 99, maxTotalBytes: 99 } };
  const graph = { nodes: [checks("a", "echo $SIGNING > out", terms)], entry: ["a"], budget: {} };
  const { json } = await run(graph, "--from", ".", "--secret", "SIGNING");
  expect(json.output.a.outputs.files).toEqual([{ path: "out", problem: "holds a secret" }]);
  expect(await world.sh("grep -rl hunter-7392 .tangle/runs || true")).toBe("");
});

test("a workspace is empty or a copy, and never the user's folder", async () => {
  const graph = (workspace: string) => ({ workspace, nodes: [checks("a", "ls; touch new")], entry: ["a"], budget: {} });
  expect((await run(graph("fresh"))).json.output.a.output).toBe("");
  expect((await run(graph("fresh"), "--from", ".")).exitCode).toBe(64);
  expect((await run(graph("cwd"))).json.error.message).toStartWith("workspace: cwd is not supported");
  expect((await run(graph("cwd"), "--from", ".")).json.output.a.output).toBe("old.txt\n");
  expect(await world.sh("ls", repo)).toBe("old.txt\n");
});

test("a map with Tangle's words for failure has Tangle's tasks", async () => {
  const each = commands({ each: 'read -r item; echo "$item"; test "$item" != 2' });
  const graph = (onItemFailure: string, item: object, nodes: object[] = []) => ({
    nodes: [...commands({ split: "echo [1,2,3]", sum: "true" }), ...nodes],
    entry: ["split"],
    edges: [
      {
        kind: "maps",
        from: "split",
        pointer: "/stdout",
        join: "sum",
        maxItems: 3,
        concurrency: 1,
        onItemFailure,
        ...item,
      },
    ],
  });
  const inner = { nodes: each, entry: [{ node: "each", task: { item: true } }], edges: [] };
  expect(visit((await run(graph("settled-subset", { graph: inner }))).json, "sum#1").task).toMatchObject({
    map: "maps:split->graph->sum",
    source: "split#1",
    items: 3,
    results: [1, 3].map((item) => ({
      index: item - 1,
      item,
      result: { deliverable: { each: { stdout: `${item}\n` } } },
    })),
    failures: [{ index: 1, item: 2, outcome: "failed", reason: "The command failed with exit code 1: 2" }],
  });
  const { json } = await run(graph("all-or-refuse", { to: "each" }, each));
  expect(json.visits.map(({ task, status }) => [task, status]).slice(1)).toEqual([
    [1, "finished"],
    [2, "failed"],
  ]);
});

test("a cap of 0 spends nothing, and an item may cap only its visits", async () => {
  world.model.setScript(byNode({ each: () => ({ say: "Done" }) }));
  const map = {
    pointer: "/stdout",
    to: "each",
    join: "sum",
    maxItems: 1,
    concurrency: 1,
    onItemFailure: "all-or-refuse",
  };
  const graph = {
    nodes: [...commands({ split: "echo [1]", sum: "true" }), { id: "each" }],
    entry: ["split"],
    edges: [{ kind: "maps", from: "split", ...map, itemBudget: { maxIterations: 1 } }],
    budget: { maxTokens: 0 },
  };
  const { json } = await run(graph, "--seat", "pi/anthropic/claude-sonnet-4-6");
  expect([json.error.code, visitIds(json), world.model.requests.length]).toEqual(["BUDGET_EXHAUSTED", ["split#1"], 0]);
  expect((await tangle(...json.error.fix.command.split(" ").slice(1))).json.outcome).toBe("winner");
});
