import { describe, expect, test } from "bun:test";
import fc from "fast-check";
import { createColors } from "picocolors";
import { drawGraph } from "../../src/cli/views/graph/draw.ts";
import { runSummary } from "../../src/cli/views/graph/summary.ts";
import { runOutcome } from "../../src/commands/graph/shared/watch.ts";
import type { Graph } from "../../src/formats/graph/graph.ts";
import {
  agent,
  chain,
  graphOf,
  PLAIN,
  RELEASE,
  reportOf,
  route,
  shell,
  TANGLED,
  UNDER_WAY,
  visit,
} from "./view-fixtures.ts";

const HOSTILE = "\x1b]0;title\x07\x1b[2J\x9b31m\u202eplain\r";
const CONTROLS = /[^\P{Cc}\n]|\u202e/u;
const draw = (graph: Graph, width = 80) => drawGraph(graph, PLAIN, width);
const widest = (text: string) => text.split("\n").reduce((most, line) => Math.max(most, Bun.stringWidth(line)), 0);

describe("the drawing", () => {
  test("keeps forks and joins on the left, and loops on the right", () => {
    const edges = [
      route("plan", "api,ui"),
      route("api,ui", "test"),
      route("test", { finish: "green" }, { when: [{ pointer: "/passed", equals: true }] }),
      route("test", "plan", { maxTraversals: 3 }),
      route("test", { stop: "red" }),
    ];
    expect(
      `\n${draw(graphOf([shell("test"), ...["ui", "api", "plan"].map(agent)], edges, { entry: [{ node: "plan", task: {} }] }))}`,
    ).toMatchInlineSnapshot(`
      "
           ┌────────────────────────────────────────────┐
           │ plan  agent, start                         │◀─╮
           │ default seat                               │  │
           └─┬──────────────────────────────────────────┘  │
        ╭────╯  → api, ui (fork)                           │
        │                                                  │
        │  ┌────────────────────────────────────────────┐  │
        ├─▶│ api  agent                                 │  │
        │  │ default seat                               │  │
        │  └─┬──────────────────────────────────────────┘  │
      ╭─│────╯  → test (join of api, ui)                   │
      │ │                                                  │
      │ │  ┌────────────────────────────────────────────┐  │
      │ ╰─▶│ ui  agent                                  │  │
      │    │ default seat                               │  │
      │    └─┬──────────────────────────────────────────┘  │
      │      ├─ → test (join of api, ui)                   │
      │      ▼                                             │
      │    ┌────────────────────────────────────────────┐  │
      ╰───▶│ test  command                              │  │
           │ $ true                                     │  │
           └─┬──────────────────────────────────────────┘  │
             ├─ if /passed = true → finish: green          │
             ├─ otherwise ↺ plan (loop; at most 3 times) ──╯
             ╰─ otherwise → stop: red

      Check   $ npm test
      Budget  12 agent visits, 500,000 tokens, $5.00"
    `);
  });

  test("names seats, maps, gates and what a route carries", () => {
    const text = draw(RELEASE, 100);
    for (const words of [
      "codex/gpt-5@high, else opencode",
      "map over /tasks → each item of plan (at most 8 items; 2 at a time)",
      "if /passed = false ↺ write (loop; at most 2 times)",
      "→ merge (after every item; failures too)",
      "same conversation",
      "Ship it?",
      'if /choice = "no" → stop: declined',
    ])
      expect(text).toContain(words);
  });

  test("starts a graph with no entry at the node that delegates", () => {
    const edges: Graph["edges"] = [
      { kind: "delegates", from: "boss", to: "worker", maxTraversals: 2 },
      { kind: "analyzes", analyst: "critic", over: ["worker"], to: "boss" },
    ];
    expect(draw(graphOf(["worker", "critic", "boss"].map(agent), edges, { entry: undefined }))).toMatch(
      /boss {2}agent, start.*delegates → worker \(at most 2 times\).*is analyzed → critic.*reports → boss/s,
    );
  });

  test("fits any width, with every box square, and colour changes nothing else", () => {
    fc.assert(
      fc.property(TANGLED, fc.integer({ min: 24, max: 100 }), (graph, width) => {
        const text = draw(graph, width);
        expect(widest(text)).toBeLessThanOrEqual(width);
        const lines = text.split("\n");
        const tops = [...lines.entries()].filter(([, line]) => line.includes("┐"));
        expect(tops).toHaveLength(graph.nodes.length);
        for (const [row, top] of tops) {
          const column = top.indexOf("┐");
          expect(Bun.sliceAnsi(lines[row + 1], column, column + 1)).toBe("│");
        }
        expect(Bun.stripANSI(drawGraph(graph, createColors(true), width)).replace(/ +$/gm, "")).toBe(text);
      }),
    );
  });

  test("takes 10,000 nodes, in a chain or side by side", () => {
    const long = chain(10_000);
    expect(draw(long).match(/▼/g)).toHaveLength(9999);
    const middle = long.nodes
      .slice(1, -1)
      .map(({ id }) => id)
      .join();
    const wide = draw({ ...long, edges: [route("n0", middle), route(middle, "n9999")] });
    expect(wide).toContain("n6 and 9,992 more (fork)");
    expect(widest(wide)).toBeLessThanOrEqual(80);
  });

  test("stops nesting where there is no room", () => {
    const [map] = RELEASE.edges;
    let graph = chain(1);
    for (let depth = 0; depth < 100; depth++)
      graph = graphOf([agent("plan"), agent("merge")], [{ ...map, graph } as typeof map]);
    expect(draw(graph)).toContain("too deep");
    expect(widest(draw(graph))).toBeLessThanOrEqual(80);
  });

  test("lets no control sequence through", () => {
    const edges = [
      route(HOSTILE, { stop: HOSTILE }, { when: [{ pointer: HOSTILE, exists: true }], evidence: [HOSTILE] }),
    ];
    const words = { name: HOSTILE, describe: HOSTILE, check: { describe: HOSTILE } };
    const text = draw(graphOf([shell(HOSTILE, HOSTILE)], edges, words));
    expect(text).toContain("stop: plain");
    expect(text).not.toMatch(CONTROLS);
  });
});

describe("the summary", () => {
  test("gives each visit's figures and route, and never an unknown cost as zero", () => {
    const text = runSummary(UNDER_WAY, PLAIN);
    expect(text).toMatch(/✓ review#1 +4\.2s +1,500 tokens +\$0\.0200 +→ merge/);
    expect(text).toMatch(/✓ merge#1 .* cost unknown +→ lint, test \(2 attempts\)/);
    expect(text).toMatch(/▸ merge#2 +4\.2s +waiting until 2026-03-01 14:00 UTC/);
    expect(text).not.toMatch(/\$0\.00\b|graph apply/);
  });

  test("shortens a long run, but keeps what failed", () => {
    const visits = Array.from({ length: 5000 }, (_, index) => visit(`step#${index + 1}`));
    visits[99] = visit("step#100", { status: "failed", error: { code: "INVALID_STATE", message: "It broke" } });
    const text = runSummary(reportOf(visits), PLAIN);
    expect(text).toMatch(
      /step#10 .*\n {2}… 89 more visits\n {2}✗ step#100 .*\n {4}It broke\n {2}… 4,880 more visits\n {2}✓ step#4981/,
    );
    expect(text.split("\n").length).toBeLessThan(45);
  });

  test("leaves the failure that ended the run to be told once", () => {
    const error = { code: "INVALID_STATE", message: "It broke" };
    const ending = { reason: "node-failed", visit: "fix#1", detail: "It broke" } as const;
    const { text } = runOutcome(reportOf([visit("fix#1", { status: "failed", error })], { error, ending }));
    expect(text).toContain("fix#1");
    expect(text).not.toContain("It broke");
  });

  test("lets no control sequence through", () => {
    const error = { code: "INVALID_STATE", message: HOSTILE };
    const report = reportOf([visit(HOSTILE, { error, conflicts: [HOSTILE], route: { edge: 0, to: HOSTILE } })], {
      name: HOSTILE,
      output: { [HOSTILE]: HOSTILE },
      ending: { reason: "stopped", detail: HOSTILE },
      waitingAt: [{ gate: HOSTILE, question: HOSTILE, choices: [HOSTILE] }],
    });
    expect(runSummary(report, PLAIN)).toContain("Stopped: plain");
    expect(runSummary(report, PLAIN)).not.toMatch(CONTROLS);
  });
});
