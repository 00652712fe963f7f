// biome-ignore-all lint/suspicious/noTemplateCurlyInString: graph files have slots of that form

import { afterAll, describe, expect, test } from "bun:test";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { parse } from "yaml";
import { graphJsonSchema } from "../../src/commands/graph/schema.ts";
import { BUILT_IN, findGraph, loadGraph, previewGraph } from "../../src/commands/graph/shared/library.ts";
import { readConfinedGraph, readGraph } from "../../src/formats/graph/read.ts";
import { describeSeat, parseSeat } from "../../src/formats/graph/seat.ts";
import { schemaProblems } from "../../src/graph/answer.ts";
import { ROOT, writeFiles } from "../support/world.ts";
import { continuation } from "./support.ts";

const folder = mkdtempSync(join(tmpdir(), "tangle-format-"));
afterAll(() => rmSync(folder, { recursive: true }));

const budget = { maxIterations: 9, maxTokens: 1000 };
const route = (from: unknown, to: unknown, rest = {}) => ({ kind: "routes", from, to, ...rest });
const agents = (ids: string) => [...ids].map((id) => ({ id }));
const ok = { pointer: "/ok", equals: true };
const map = {
  kind: "maps",
  from: "a",
  pointer: "",
  to: "b",
  join: "c",
  maxItems: 2,
  concurrency: 1,
  onItemFailure: "fail",
};
const file = (parts: object) =>
  JSON.stringify({ nodes: agents("a"), entry: ["a"], edges: [], budget, check: ok, ...parts }, null, 1);
const read = (text: string, params = {}) => readGraph(text, "g", { params }).graph;

interface Refusal {
  code: string;
  advice: { cause: string; details: { problems: { path: string; suggestion: string }[] } };
}

function refusal(action: () => unknown): Refusal {
  try {
    action();
  } catch (thrown) {
    return thrown as Refusal;
  }
  throw new Error("It was accepted");
}

describe("a graph file", () => {
  test("is normalised", () => {
    const directive = { surface: "delegates/worker-brief", version: 1 };
    const text = file({
      on: [{ schedule: "${trigger.never}" }],
      params: { n: { type: "integer" }, who: { default: { name: "Ann" } } },
      nodes: [
        { id: "a", seat: "claude/x/y@high", profile: { name: "other" } },
        { id: "b", run: "true" },
      ],
      entry: [{ node: "a", task: { n: "${params.n}", text: "${params.who.name} ${params.n} ${trigger.id}" } }],
      edges: [route("a", ["a", "b"], { when: { all: [ok] }, maxTraversals: "${params.n}", directive })],
      check: undefined,
      deliverable: { checkRef: "x", command: { command: "make" } },
    });
    expect(read(text, { n: "2", "trigger.id": "x", "gate.g": "yes" })).toStrictEqual({
      nodes: [
        {
          kind: "agent",
          id: "a",
          profile: { name: "a" },
          seats: [{ harness: "claude-code", model: "x/y", effort: "high" }],
        },
        { kind: "command", id: "b", run: "true" },
      ],
      entry: [{ node: "a", task: { n: 2, text: "Ann 2 x" } }],
      edges: [{ kind: "routes", from: ["a"], to: { nodes: ["a", "b"] }, when: [ok], maxTraversals: 2 }],
      check: { command: { command: "make" } },
      budget,
    });
  });

  test("has every problem reported at once, with its line and a suggestion", () => {
    const { code, advice } = refusal(() =>
      read(`nodes:
  - id: write
    seet: codex
  - id: judge
entry: [write]
edges:
  - { kind: routes, from: write, to: jugde }
  - { kind: routes, from: judge, to: judge }
budget: { maxIterations: -1, maxTokens: 1 }
check: { pointer: ok, exists: true }
entry: [judge]
`),
    );
    expect(code).toBe("GRAPH_INVALID");
    expect(advice.cause.split("\n")).toEqual([
      "6 problems:",
      "line 3: nodes[0].seet is not a known field. Did you mean seat?",
      "line 7: edges[0].to names jugde, which is not a node. Did you mean judge?",
      "line 8: edges[1] closes a loop with no cap (judge). Add maxTraversals to a route of the loop.",
      "line 9: budget.maxIterations must be at least 0. Raise it.",
      expect.stringContaining("line 10: check.pointer is not a JSON Pointer"),
      "line 11: entry is given twice. Keep one.",
    ]);
  });

  const abc = { nodes: agents("abc") };
  const gates = [{ id: "g", question: "?", choices: ["yes", "no"] }];
  const chose = (choice: string) => route("g", { finish: "x" }, { when: { pointer: "/choice", equals: choice } });
  const delegates = (from: string, to: string) => ({ kind: "delegates", from, to });
  const checks = (id: string, more = {}) => ({ id, check: { command: "true", ...more } });
  const team = (ids: string, ...edges: object[]) => ({
    nodes: agents(ids),
    entry: undefined,
    edges: [delegates("r", "a"), ...edges],
  });
  const outputs = { paths: ["../x"], maxFileBytes: 1, maxTotalBytes: 1 };
  test.each<[string, object]>([
    ["Remove it, or remove check", { nodes: [{ ...checks("a"), seat: "codex" }] }],
    ["not a plain relative path", { nodes: [checks("a", { outputs })] }],
    ["cannot be a map's item", { nodes: [...agents("ac"), checks("b")], edges: [map] }],
    ["is a check node, which needs an entry", { ...team("r"), nodes: [{ id: "r" }, checks("a")] }],
    ["a host program registers", team("ra", { kind: "analyzes", analyst: "lens", over: ["a"], to: "r" })],
    ["neither a worker nor another map's join", team("rabc", { ...map, from: "r" })],
    ["is b, which also runs outside the map", team("rabc", map, delegates("r", "b"))],
    ["files is not supported in a graph with no entry", team("rabc", { ...map, files: "pick" })],
    ["with an entry has none", { continuation: continuation() }],
    ["code in a host program", { ...team("ra"), continuation: continuation({ panel: "on" }) }],
    ["is not a time", { ...team("ra"), continuation: continuation({ deadline: "soon" }) }],
    ["used twice", { nodes: agents("aa") }],
    ["reserved", { nodes: [{ id: "params" }], entry: ["params"] }],
    ["(b) is never reached", { nodes: agents("ab") }],
    ["must be the last edge", { nodes: agents("ab"), edges: [route("a", "b"), route("a", "b", { when: ok })] }],
    ["two or more", { nodes: agents("ab"), edges: [route("a", ["b"])] }],
    ["cannot be on a join", { ...abc, entry: ["a", "b"], edges: [route(["a", "b"], "c", { when: ok })] }],
    ["joins a, which has other", { ...abc, edges: [route("a", "b", { when: ok }), route(["a", "b"], "c")] }],
    ["Add a to evidence", { ...abc, edges: [route("a", "b"), route("b", "c", { when: { node: "a", ...ok } })] }],
    ["cannot finish before", { ...abc, edges: [route("a", "b", { evidence: ["c"] }), route("b", "c")] }],
    ["no cap (a, c)", { ...abc, edges: [map, route("c", "a")] }],
    ["also runs outside the map", { ...abc, edges: [map, route("b", "c")] }],
    ["that all items share", { ...abc, edges: [{ ...map, itemBudget: { ...budget, maxTokens: 1001 } }] }],
    ["only for joins", { nodes: agents("ab"), edges: [route("a", "b", { files: "pick" })] }],
    ["has no, which no edge routes", { gates, edges: [route("a", "g"), chose("yes")] }],
    ["Did you mean yes?", { gates, edges: [route("a", "g"), chose("yes"), chose("no"), chose("yse")] }],
    ["never ends there", { nodes: agents("ab"), edges: [route("a", "b")], check: { node: "a", ...ok } }],
    ["has equals and exists", { check: { ...ok, exists: true } }],
    ["needs one of check, deliverable", { check: undefined }],
    ["entry is missing", { entry: undefined }],
    ["with an entry cannot have", { nodes: agents("ab"), edges: [delegates("a", "b")] }],
    ["second root", { ...abc, entry: undefined, edges: [delegates("a", "b"), delegates("b", "c")] }],
    ["budget.resources is not supported", { budget: { ...budget, resources: {} } }],
    ["digest is not supported", { digest: "sha256:0" }],
    ["checkRef is not supported", { check: undefined, deliverable: { checkRef: "x" } }],
    ["directive is not supported", { edges: [route("a", { stop: "x" }, { directive: { surface: "x", version: 1 } })] }],
    ["Did you mean codex?", { nodes: [{ id: "a", seat: ["codx"] }] }],
    ["output.properties.x.type", { nodes: [{ id: "a", output: { properties: { x: { type: "bool" } } } }] }],
    ["not declared", { budget: { ...budget, maxUsd: "${params.usd}" } }],
    ["not a scalar", { params: { x: { default: [] } }, describe: "a ${params.x}" }],
    ["arithmetic", { params: { x: { default: "a b" } }, nodes: [{ id: "a", run: "echo $((${params.x}))" }] }],
  ])("is refused for one problem: %s", (words, parts) => {
    const { advice } = refusal(() => read(file(parts)));
    expect(advice.cause).toContain(words);
    expect(advice.details.problems).toHaveLength(1);
  });

  const bomb = Array.from({ length: 12 }, (_, n) => `a${n + 1}: &a${n + 1} [${`*a${n},`.repeat(9)}]`).join("\n");
  test.each([
    ["must be an object", ""],
    ["needs quotes", "budget: { maxTokens: ${params.n} }"],
    ["YAML drops", "nodes:\n  - id: a\n    run: ! grep x"],
    ["aliases are written out", `a0: &a0 x\n${bomb}`],
    ["no anchor", "a: &a [*a]"],
    ["100 levels", `${"[".repeat(200)}${"]".repeat(200)}`],
    ["100 levels", "[".repeat(20_000)],
  ])("is refused as text: %s", (words, text) => expect(refusal(() => read(text)).advice.cause).toContain(words));

  test("is accepted or refused, and never crashes, whatever value is put anywhere", () => {
    const places = (value: unknown): [Record<string, unknown>, string][] =>
      Object.entries(typeof value === "object" ? (value ?? {}) : {}).flatMap(([key, child]) => [
        [value as Record<string, unknown>, key],
        ...places(child),
      ]);
    const graphs = [...BUILT_IN.values()].map((text) => parse(text));
    const junk = fc.oneof(
      fc.jsonValue({ maxDepth: 1 }),
      fc.constantFrom(undefined, null, [], {}, "test", "${params.x}"),
    );
    const property = fc.property(fc.constantFrom(...graphs), fc.nat(), junk, (graph, choice, value) => {
      const copy = structuredClone(graph);
      const all = places(copy);
      const [parent, key] = all[choice % all.length];
      parent[key] = value;
      try {
        readGraph(JSON.stringify(copy), "g", { params: {}, preview: true });
      } catch (thrown) {
        const { code, advice } = thrown as Refusal;
        if (!code?.startsWith("GRAPH_")) throw thrown;
        expect(advice.details.problems?.filter(({ suggestion }) => !suggestion) ?? []).toEqual([]);
      }
    });
    fc.assert(property, { seed: 8, includeErrorInReport: true, numRuns: 600 });
  });

  test("may be a chain of 10,000 nodes, and no more", () => {
    const nodes = Array.from({ length: 10_000 }, (_, n) => ({ id: `n${n}` }));
    const edges = nodes.slice(1).map(({ id }, n) => route(`n${n}`, id, { evidence: ["n0"] }));
    expect(read(file({ nodes, edges, entry: ["n0"] })).edges).toHaveLength(9999);
    expect(refusal(() => read(file({ nodes, gates }))).advice.cause).toContain("more than 10,000");
  }, 30_000);

  test("gives a map's item its share of the dollars", () => {
    const graph = { nodes: agents("x"), entry: ["x"], edges: [], budget: { maxIterations: 1, maxTokens: 250 } };
    const text = file({
      nodes: agents("ac"),
      edges: [{ ...map, to: undefined, graph }],
      budget: { ...budget, maxUsd: 2 },
    });
    expect(read(text).edges[0]).toMatchObject({ itemBudget: { maxUsd: 0.5 }, graph: { entry: [{ node: "x" }] } });
    const shareOf = (itemBudget: object, whole: object) =>
      read(file({ ...abc, edges: [{ ...map, itemBudget }], budget: whole })).edges[0];
    expect(shareOf({ maxUsd: 1 }, { maxTokens: 1000, maxUsd: 2 })).toHaveProperty("itemBudget.maxTokens", 500);
    expect(shareOf({ maxTokens: 9 }, { maxUsd: 2 })).toHaveProperty("itemBudget.maxUsd", 0.5);
    expect(shareOf({ maxIterations: 1 }, budget)).toHaveProperty("itemBudget", { maxIterations: 1 });
  });

  test("from a model has caps, and names no secret", () => {
    const text = file({ nodes: [checks("a", { secrets: ["KEY"] })], budget: {} });
    expect(read(text).budget).toEqual({});
    const { problems } = refusal(() => readConfinedGraph(text, {})).advice.details;
    expect(problems.map(({ path }) => path)).toEqual([
      "nodes[0].check.secrets",
      "budget.maxIterations",
      "budget.maxTokens",
    ]);
  });

  test("from a model can reach nothing outside the sandbox", () => {
    const resources = { skills: [{ kind: "github", repository: "o/private", path: "x" }] };
    const nodes = [
      { id: "a", profile: "../p.json" },
      { id: "b", profile: { resources } },
      { id: "c", needs: ["mail"] },
    ];
    const { problems } = refusal(() => readConfinedGraph(file({ nodes, entry: [..."abc"] }), {})).advice.details;
    expect(problems.map(({ path }) => path)).toEqual([
      "nodes[0].profile",
      "nodes[1].profile.resources",
      "nodes[2].needs",
    ]);
  });
});

describe("parameters", () => {
  test("that are missing, unknown or mistyped are all named", () => {
    const params = { task: { type: "string" }, n: { default: 1 }, cap: { type: "integer" } };
    const text = file({ params, budget: { ...budget, maxTokens: "${params.cap}" } });
    const { code, advice } = refusal(() => read(text, { n: "two", tsak: "x", cap: "-1" }));
    expect(code).toBe("GRAPH_PARAM_INVALID");
    expect(advice.cause).toMatch(
      /n must be a number.*\n.*Did you mean task\?\ncap fills budget.maxTokens.*\ntask is required/,
    );
  });

  test.each([
    "printf %s @",
    'printf %s "@"',
    "printf %s '@'",
    "# it's\nprintf %s \"$(printf %s '@')\"",
    'printf %s "`printf %s @`"',
    "cat <<END\n@\nEND",
    ": <<-'END'\n\tit's\n\tEND\nprintf %s @",
    ": \\' $((1 << 2)); printf %s @",
  ])("stay text in %j", (script) => {
    const value = `a  'b' "c" $(echo d) \`echo e\` * \\ ; \${params.x}\nEND\nf`;
    const text = file({ params: { x: {} }, nodes: [{ id: "a", run: script.replace("@", "${params.x}") }] });
    const { run } = read(text, { x: value }).nodes[0] as { run: string };
    for (const shell of ["sh", "bash"])
      expect(Bun.spawnSync([shell, "-c", run]).stdout.toString().trimEnd()).toBe(value);
  });
});

describe("the library", () => {
  test("reads UTF-16 with CRLF, and profiles from beside the file", async () => {
    writeFiles(folder, { "profiles/a.json": '{"description":"mine"}' });
    const path = join(folder, "mine.graph.json");
    const text = file({ nodes: [{ id: "a", profile: "profiles/a.json" }] });
    writeFileSync(path, `\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le");
    const source = await findGraph(path);
    expect(source).toMatchObject({ name: "mine", origin: "file", text });
    expect((await loadGraph(source, {})).nodes[0]).toMatchObject({ profile: { name: "a", description: "mine" } });
  });

  test("has built-in graphs, and a manual, that fit both the rules and the JSON Schema", async () => {
    const example = readFileSync(join(ROOT, "docs/graph-format.md"), "utf8").split(/```(?:yaml)?/)[1];
    const schema = graphJsonSchema() as Record<string, unknown>;
    for (const text of [...BUILT_IN.values(), example]) {
      await previewGraph({ name: "g", origin: "built-in", text });
      expect(schemaProblems(schema, parse(text))).toEqual([]);
    }
    expect(schemaProblems(schema, JSON.parse(file({ edges: [route("a", 1)] })))).not.toEqual([]);
  });
});

test.each(["codex", "codex@low", "opencode/openrouter/a/b:free@high", "claude-code/sonnet@20250514"])(
  "the seat %s reads back as written",
  (seat) => expect(describeSeat(parseSeat(seat))).toBe(seat),
);
