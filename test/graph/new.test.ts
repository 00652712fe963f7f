import { afterAll, expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { graphTextIn } from "../../src/commands/graph/shared/design.ts";
import { CALL_MODEL, standIn } from "../batch/support.ts";
import type { Turn } from "../support/scripted-model.ts";
import { createWorld } from "../support/world.ts";

const world = createWorld();
afterAll(() => world[Symbol.asyncDispose]());

const GOOD = `nodes:
  - { id: greet, run: cat README.md }
entry: [greet]
edges: []
budget: { maxIterations: 1, maxTokens: 1000 }
check: { node: greet, pointer: /ok, equals: true }
`;
const MISSPELT = GOOD.replace("[greet]", "[gret]");
const READS_HOST = GOOD.replace("run: cat README.md", "profile: ~/profile.json");

/** Answers each prompt of one conversation with the next graph. */
function designWith(...graphs: string[]) {
  const turns: Turn[] = [];
  world.model.setScript((turn) => {
    if (!turn.hasShell) return { text: "A title" };
    turns.push(turn);
    const graph = graphs[turn.userTexts.length - 1] ?? graphs.at(-1);
    return { text: `Here it is:\n\`\`\`yaml\n${graph}\`\`\`\nEnjoy.` };
  });
  return turns;
}

test("a design is corrected in one conversation, saved without losing the old one, and run", async () => {
  const turns = designWith(MISSPELT, READS_HOST, GOOD);
  const graphs = world.write(".tangle/graphs", { "hello.graph.yaml": "old" });
  const args = ["graph", "new", "Read the README", "--seat", "claude", "--name", "hello", "--json"];
  const { json, stderr } = await world.ok(args, { cwd: await world.repo() });

  expect(turns.at(-1)?.userTexts).toEqual([
    expect.stringContaining("Read the README"),
    expect.stringContaining("line 3: entry[0] names gret, which is not a node. Did you mean greet?"),
    expect.stringContaining("nodes[0].profile is a path"),
  ]);
  expect(json).toMatchObject({ name: "hello", outcome: "winner", output: { greet: { stdout: "hello\n" } } });
  expect(stderr).toContain("cat README.md");
  const saved = readdirSync(graphs).sort();
  expect(saved.map((file) => readFileSync(join(graphs, file), "utf8"))).toEqual([GOOD, "old"]);
}, 60_000);

test("a design that stays wrong is given up after three corrections, leaving nothing", async () => {
  const turns = designWith(MISSPELT);
  const sandboxes = async () => (await world.ok(["sandbox", "list", "--json"])).json.length;
  const before = await sandboxes();
  const args = ["graph", "new", "Anything", "--seat", "claude", "--name", "never"];
  const { exitCode, stderr } = await world.tangle(args, { cwd: await world.repo() });

  expect([exitCode, turns.length]).toEqual([65, 4]);
  expect(stderr).toContain("Did you mean greet?");
  expect(existsSync(join(world.tangleHome, "graphs/never.graph.yaml"))).toBe(false);
  expect(await sandboxes()).toBe(before);
}, 60_000);

test("--max-tokens covers the design and the run, and a design whose run cannot start is saved", async () => {
  await using own = createWorld();
  standIn(own, `prompt=Go; ${CALL_MODEL}\nanswer '${JSON.stringify(Bun.YAML.parse(GOOD)).replaceAll('"', '\\"')}'`);
  own.model.setScript(() => ({ text: "Yes." }));
  const cwd = await own.repo();
  const design = (...flags: string[]) =>
    own.tangle(["graph", "new", "Go", "--seat", "claude", "--json", ...flags], { cwd });

  expect([(await design("--max-tokens", "1")).json.error.code, own.model.served.totalTokens]).toEqual([
    "BUDGET_EXHAUSTED",
    0,
  ]);
  const { json } = await design("--max-tokens", "50000");
  const { totalTokens, cacheReadInputTokens } = own.model.served;
  expect(json.budget.total.tokens).toBe(50_000 - totalTokens + cacheReadInputTokens);
  expect((await design("--param", "gate.none=yes")).stderr).toMatch(/Saved as designed-\w+/);
  expect((await design("--dry-run")).stderr).toMatch(/Saved as designed-\w+/);
});

test("the graph is found among other fences, and may hold one", () => {
  const graph = "nodes:\n  - id: a\n    run: |\n      ```\n      x\n      ```\n";
  expect(graphTextIn(`\`\`\`yaml\n${graph}\`\`\`\nRun it:\n\`\`\`sh\ntangle graph run\n\`\`\``)).toBe(graph);
  expect(graphTextIn(graph)).toBe(graph);
});
