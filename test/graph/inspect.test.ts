import { afterAll, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createWorld } from "../support/world.ts";

const world = createWorld();
afterAll(() => world[Symbol.asyncDispose]());

const GRAPH = `
graph: grow
params:
  laps: { type: integer, default: 1 }
nodes:
  - { id: add, run: "echo line >> lines.txt" }
  - { id: count, run: "echo counted" }
entry: [add]
edges:
  - { kind: routes, from: add, to: count }
  - { kind: routes, from: count, to: add, maxTraversals: "\${params.laps}", when: { pointer: "", exists: true } }
  - { kind: routes, from: count, to: { finish: enough } }
budget: { maxIterations: 5, maxTokens: 1000 }
check: { command: { command: "test $(wc -l < lines.txt) = 2" } }
`;
const file = join(world.write("graphs", { "grow.yaml": GRAPH }), "grow.yaml");

test("show draws a built-in graph or a file, with its parameters", async () => {
  expect((await world.ok(["graph", "show", "haiku-review"])).stdout).toContain("↺");
  expect((await world.ok(["graph", "show", file, "--param", "laps=7"])).stdout).toContain("at most 7 times");
  expect((await world.ok(["graph", "show", file, "--json"])).json.edges[1].maxTraversals).toBe(1);
});

test("--open hands the page to the browser, or else says where it is", async () => {
  world.write("bin", { browse: '#!/bin/sh\nprintf %s "$1" > "$HOME/opened"\n' });
  const open = (BROWSER?: string) =>
    world.ok(["graph", "show", file, "--open"], { env: { BROWSER, TMPDIR: world.folder } });
  expect((await open("browse")).stderr).toContain("Opened");
  const opened = fileURLToPath(readFileSync(join(world.home, "opened"), "utf8"));
  expect(readFileSync(opened, "utf8")).toContain("<svg");
  for (const browser of [undefined, "false"]) {
    const [, path] = /No browser opened\. The page is (.+)/.exec((await open(browser)).stderr) ?? [];
    expect(readFileSync(path, "utf8")).toContain("<h1>grow</h1>");
  }
});

test("a page with nowhere to go is a usage error", async () => {
  const { exitCode, stderr } = await world.tangle(["graph", "show", file, "--output", "no/such/page.html"]);
  expect(stderr).toContain("The page cannot be written to");
  expect(exitCode).toBe(64);
});

test("inspect shows a run's visits, routes and diffs, and why one ended short", async () => {
  const cwd = await world.repo();
  const { runId } = (await world.ok(["graph", "run", file, "--json"], { cwd })).json;
  const { stdout } = await world.ok(["graph", "inspect", runId, "--output", "run.html"]);
  expect(stdout).toMatch(/✓ count#1 .*→ add\n.*✓ add#2.*Check passed.*lines\.txt.*completed, winner/s);
  expect(stdout).toContain(`tangle graph apply ${runId}`);
  const page = readFileSync(join(world.home, "run.html"), "utf8");
  expect(page).toContain("×2");
  // The second visit's diff is against the first's files, not the source.
  expect(page).toContain("@@ -1 +1,2 @@");

  const failed = (await world.tangle(["graph", "run", file, "--param", "laps=2", "--json"], { cwd })).json;
  const { error } = (await world.ok(["graph", "inspect", failed.runId, "--json"])).json;
  expect((await world.ok(["graph", "inspect", failed.runId])).stdout).toContain(`✗ ${error.message}`);
}, 60_000);

test("delete takes a run's name and its id as one run", async () => {
  const { runId } = (await world.ok(["graph", "run", file, "--name", "twice", "--json"])).json;
  const { json } = await world.ok(["graph", "delete", "twice", runId, "--force", "--json"]);
  expect(json.deleted).toEqual([runId]);
});
