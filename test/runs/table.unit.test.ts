import { expect, test } from "bun:test";
import type { Run } from "../../src/api/run.ts";
import { STDOUT, styleFor } from "../../src/cli/terminal.ts";
import { runTable } from "../../src/cli/views/runs.ts";

const run = {
  id: "run_4f9a01c2d3e5",
  kind: "supervise",
  status: "interrupted",
  project: "/home/me/shop",
  task: "Port the parser ".repeat(12),
  diff: { files: 12, additions: 340, deletions: 25 },
  costUsd: 1.25,
  createdAt: new Date().toISOString(),
} as Run;

test.each([80, 100, 140])("the list of runs fits %d columns and leaves nothing out", (width) => {
  const table = Bun.stripANSI(runTable([run], true, styleFor(STDOUT), width));
  expect(table.split("\n").filter((line) => line.length > width)).toEqual([]);
  for (const fact of [run.id, run.kind, run.status, "shop", "12 files", "$1.25", "Port the parser"]) {
    expect(table).toContain(fact);
  }
});
