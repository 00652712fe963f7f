// Graphs and a run for the drawing and the pages, made without reading a file or starting anything.
import fc from "fast-check";
import type { GraphReport, VisitReport } from "../../src/api/graph/report.ts";
import type { Usage } from "../../src/api/usage.ts";
import type { Flow, Graph, GraphNode, RouteEdge, RouteTarget } from "../../src/formats/graph/graph.ts";

export const PLAIN = { bold: String, dim: String, red: String, green: String, yellow: String, cyan: String };

export const agent = (id: string): GraphNode => ({ kind: "agent", id });
export const shell = (id: string, run = "true"): GraphNode => ({ kind: "command", id, run });

export function route(from: string, to: string | RouteTarget, rest: Partial<RouteEdge> = {}): RouteEdge {
  return { kind: "routes", from: from.split(","), to: typeof to === "string" ? { nodes: to.split(",") } : to, ...rest };
}

export const graphOf = (nodes: GraphNode[], edges: Flow["edges"], rest: Partial<Graph> = {}): Graph => ({
  nodes,
  edges,
  entry: [{ node: nodes[0].id, task: {} }],
  check: { command: { command: "npm test" } },
  budget: { maxIterations: 12, maxTokens: 500_000, maxUsd: 5 },
  ...rest,
});

export function chain(length: number) {
  const nodes = Array.from({ length }, (_, index) => shell(`n${index}`));
  const edges = nodes.slice(1).map(({ id }, index) => route(`n${index}`, id));
  return graphOf(nodes, edges);
}

const is = (pointer: string, equals: string | boolean) => ({ when: [{ pointer, equals }] });

export const RELEASE = graphOf(
  [
    {
      kind: "agent",
      id: "plan",
      seats: [{ harness: "codex", model: "gpt-5", effort: "high" }, { harness: "opencode" }],
    },
    agent("merge"),
    shell("lint", "npm run lint"),
    shell("test", "npm test"),
    agent("review"),
    { kind: "gate", id: "ship", question: "Ship it?", choices: ["yes", "no"] },
  ],
  [
    {
      kind: "maps",
      from: "plan",
      pointer: "/tasks",
      join: "merge",
      maxItems: 8,
      concurrency: 2,
      onItemFailure: "collect",
      graph: graphOf(
        [agent("write"), shell("build", "make")],
        [
          route("write", "build"),
          route("build", "write", { ...is("/passed", false), maxTraversals: 2 }),
          route("build", { finish: "built" }),
        ],
      ),
    },
    route("merge", "lint,test"),
    route("lint,test", "review"),
    route("review", "ship", is("/approved", true)),
    route("review", "merge", { maxTraversals: 3, continuity: "resume" }),
    route("ship", { finish: "shipped" }, is("/choice", "yes")),
    route("ship", { stop: "declined" }, is("/choice", "no")),
  ],
  { name: "release", describe: "Build each task, then review the whole." },
);

const usageOf = (totalTokens: number) => ({ inputTokens: totalTokens, outputTokens: 0, totalTokens }) as Usage;

export const visit = (id: string, rest: Partial<VisitReport> = {}): VisitReport => ({
  id,
  node: id.replace(/^.*\/|#\d+$/g, ""),
  kind: "agent",
  status: "finished",
  after: [],
  attempts: 1,
  durationMs: 4200,
  task: {},
  usage: usageOf(rest.kind === "command" || rest.status === "running" ? 0 : 1500),
  costUsd: 0.02,
  ...rest,
});

export const reportOf = (visits: VisitReport[], rest: Partial<GraphReport> = {}): GraphReport => ({
  runId: "run_0123456789ab",
  name: "release",
  status: "running",
  createdAt: "2026-03-01T09:00:00.000Z",
  durationMs: 61_000,
  usage: usageOf(9000),
  costUsd: null,
  output: {},
  visits,
  traversals: [1, 1, 1, 0, 1, 0, 0],
  waitingAt: [],
  graph: RELEASE,
  ...rest,
});

export const UNDER_WAY = reportOf([
  visit("plan#1", { result: { tasks: ["parser"] }, route: { edge: 0, to: "1 item" } }),
  visit("plan#1[0]/write#1", {
    task: "parser",
    route: { edge: 0, to: "build" },
    fromChangesId: "before",
    changesId: "after",
    transcript: [
      { type: "prompt", text: "Write the parser" },
      { type: "tool", tool: "bash", input: "ls", output: "parser.ts" },
      { type: "text", text: "Written." },
    ],
  }),
  visit("plan#1[0]/build#1", { kind: "command", route: { edge: 2, to: "finish: built" } }),
  visit("merge#1", { costUsd: null, attempts: 2, route: { edge: 1, to: "lint, test" } }),
  visit("lint#1", { kind: "command", route: { edge: 2, to: "review" } }),
  visit("test#1", { kind: "command", route: { edge: 2, to: "review" } }),
  visit("review#1", { route: { edge: 4, to: "merge" } }),
  visit("merge#2", { status: "running", costUsd: 0, waitingUntil: "2026-03-01T14:00:00.000Z" }),
]);

const NAMES = ["a", "世界の終わり", "🙂 smile", "a-long-name-".repeat(9), "constructor", "0"];

/** Routes from any node to any others, itself included. */
export const TANGLED = fc
  .array(fc.tuple(fc.constantFrom(...NAMES), fc.subarray(NAMES, { minLength: 1, maxLength: 3 }), fc.boolean()), {
    maxLength: 14,
  })
  .map((routes) =>
    graphOf(
      NAMES.map((name) => shell(name, `echo ${name}`)),
      routes.map(([from, nodes, labelled]) => route(from, { nodes }, labelled ? is("/next", from) : {})),
    ),
  );
