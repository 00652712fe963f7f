import { afterAll, expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { findGraph, saveRevision } from "../../src/commands/graph/shared/library.ts";
import type { Turn } from "../support/scripted-model.ts";
import { createWorld } from "../support/world.ts";
import { byNode, visit, visitIds } from "./support.ts";

const world = createWorld();
afterAll(() => world[Symbol.asyncDispose]());
const BUDGET = "budget: { maxIterations: 5, maxTokens: 1000000 }\n";

let folders = 0;
async function failedRun(text: string, env = {}) {
  const folder = world.write(`graphs-${++folders}`, { "g.yaml": text });
  const { json } = await world.tangle(["graph", "run", join(folder, "g.yaml"), "--seat", "claude", "--json"], { env });
  return { folder, report: json, runId: json.runId };
}
const repair = (runId: string, ...flags: string[]) => world.tangle(["graph", "repair", runId, ...flags]);

/** Answers each prompt of the repair with the next patch, and the graph's own agents with `nodes`. */
function patchWith(patches: string[], nodes = byNode({})) {
  const turns: Turn[] = [];
  world.model.setScript((turn) => {
    if (!turn.hasShell || !turn.userTexts[0].includes("Patch the graph.")) return nodes(turn);
    turns.push(turn);
    return { text: `\`\`\`yaml\n${patches[turn.userTexts.length - 1] ?? patches.at(-1)}\`\`\`` };
  });
  return turns;
}

const MISSPELT = `nodes:
  - { id: work, run: echo once >> work.txt }
  - { id: judge, run: "echo '{\\"approved\\": true}'" }
entry: [work]
edges:
  - { kind: routes, from: work, to: judge }
  - { kind: routes, from: judge, to: { finish: good }, when: { pointer: /stdout/aproved, equals: true } }
  - { kind: routes, from: judge, to: { stop: refused } }
${BUDGET}check: { command: { command: test -s work.txt } }
`;
const RESPELT = MISSPELT.replace("aproved", "approved");
const WEAKENED = RESPELT.replace("test -s work.txt", '"true"');

test("a weaker check is declined with nothing changed, and a wrong pointer is then mended", async () => {
  const { folder, runId, report } = await failedRun(MISSPELT);
  const refused = patchWith([WEAKENED]);
  const declined = await repair(runId, "--json");
  expect([declined.exitCode, declined.json.error.code, refused.length]).toEqual([1, "REPAIR_DECLINED", 4]);
  expect(refused[1].prompt).toContain("It weakens the check");
  expect(readdirSync(folder)).toEqual(["g.yaml"]);
  expect((await world.ok(["graph", "inspect", runId, "--json"])).json.graph).toEqual(report.graph);

  world.write(`graphs-${folders}`, { "g.r2.yaml": "mine" });
  patchWith([RESPELT]);
  const { json, stderr } = await repair(runId, "--json");
  expect(json).toMatchObject({
    runId,
    outcome: "winner",
    diagnosis: { reason: "wrong-pointer" },
    changes: { additions: 1 },
  });
  expect(json.visits.map(({ attempts }) => attempts)).toEqual([1, 1, 1]);
  expect(stderr).toMatch(/^-.*aproved.*\n\+.*approved/m);
  const files = ["g.yaml", "g.r2.yaml", "g.r3.yaml"].map((file) => readFileSync(join(folder, file), "utf8"));
  expect(files).toEqual([MISSPELT, "mine", RESPELT]);
  expect(await repair(runId)).toMatchObject({ exitCode: 0, stdout: expect.stringContaining("nothing to repair") });
}, 60_000);

test("a saved graph's loop cap is raised, and the loop goes on from where it was", async () => {
  const loop = (cap: number) => `nodes:
  - { id: count, run: "echo x >> n.txt; test $(wc -l < n.txt) -ge 3" }
entry: [count]
edges:
  - { kind: routes, from: count, to: { finish: done }, when: { pointer: /ok, equals: true } }
  - { kind: routes, from: count, to: count, when: { pointer: /ok, equals: false }, maxTraversals: ${cap} }
${BUDGET}check: { node: count, pointer: /ok, equals: true }
`;
  const saved = world.write(".tangle/graphs", { "loop.graph.yaml": loop(1) });
  const { runId } = (await world.tangle(["graph", "run", "loop", "--json"])).json;
  patchWith([loop(4)]);
  const chooser = join(world.write("tools", { chooser: '#!/bin/sh\necho "spare-$1"\n' }), "chooser");
  expect((await repair(runId, "--seat", "claude", "--seat-command", chooser)).stderr).toContain("spare-claude-code");
  const preview = await repair(runId, "--seat", "claude", "--dry-run");
  expect([preview.stdout.includes("maxTraversals: 4"), readdirSync(saved)]).toEqual([true, ["loop.graph.yaml"]]);
  const { json } = await repair(runId, "--seat", "claude", "--json");
  expect(json.patch).toMatchObject({ reused: ["count#1", "count#2"], path: join(saved, "loop.r2.graph.yaml") });
  expect(visitIds(json)).toEqual(["count#1", "count#2", "count#3", "(check)#1"]);
  expect(json).toMatchObject({ outcome: "winner", changes: { additions: 3 } });
}, 60_000);

test("a built-in graph's revisions are saved beside it, and do not hide it", async () => {
  const { TANGLE_HOME } = process.env;
  process.env.TANGLE_HOME = world.write("other-home", { "config.json": "{}" });
  try {
    const second = saveRevision(await findGraph("fix-until-green"), RESPELT);
    expect(await findGraph("fix-until-green.r2")).toEqual(second);
    expect(saveRevision(second, WEAKENED).name).toBe("fix-until-green.r3");
    expect((await findGraph("fix-until-green")).origin).toBe("built-in");
  } finally {
    if (TANGLE_HOME === undefined) delete process.env.TANGLE_HOME;
    else process.env.TANGLE_HOME = TANGLE_HOME;
  }
});

const asking = (judge: string) => `nodes:
  - { id: work, run: echo once >> work.txt }
  - { id: judge${judge} }
entry: [work]
edges:
  - { kind: routes, from: work, to: judge }
  - { kind: routes, from: judge, to: { finish: good }, when: { pointer: /verdict, equals: accept } }
${BUDGET}check: { node: judge, pointer: /verdict, equals: accept }
`;

test("an unrouted judge is given a schema, and only it runs again, from the files it began with", async () => {
  const nodes = byNode({
    judge: ({ userTexts }) => ({
      shell: "echo judged >> work.txt",
      say: { verdict: userTexts[0].includes("schema") ? "accept" : "fine" },
    }),
  });
  patchWith([asking(", output: { type: object, properties: { verdict: { enum: [accept, reject] } } }")], nodes);
  const { runId, report } = await failedRun(asking(""));
  const { json } = await repair(runId, "--json");
  expect(json).toMatchObject({ outcome: "winner", diagnosis: { reason: "unrouted" }, changes: { additions: 2 } });
  expect([visit(json, "work#1").attempts, visit(json, "judge#1").attempts]).toEqual([1, 2]);
  expect(json.usage.totalTokens).toBe(2 * report.usage.totalTokens);
}, 60_000);

test("a rejected login is the environment's fault, and no model is asked", async () => {
  const { runId, folder } = await failedRun(asking(""), { ANTHROPIC_API_KEY: "dummy-expired-key" });
  const calls = world.model.requests.length;
  const { exitCode, json } = await repair(runId, "--json");
  expect([exitCode, world.model.requests.length, readdirSync(folder)]).toEqual([1, calls, ["g.yaml"]]);
  expect(json).toMatchObject({
    diagnosis: { owner: "environment", reason: "PROVIDER_AUTH" },
    error: { code: "REPAIR_DECLINED", fix: { command: `tangle graph run --resume ${runId}` } },
  });
}, 60_000);
