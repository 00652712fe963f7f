import { Database } from "bun:sqlite";
import { expect, test } from "bun:test";
import { join } from "node:path";
import { shellThenSay } from "../support/scripted-model/script.ts";
import { createWorld } from "../support/world.ts";

test("reports, a fleet's replies and usage add up what was recorded, and outlive the sandbox", async () => {
  await using world = createWorld();
  world.write(".tangle", { "config.json": JSON.stringify({ computeRates: { acceleratorHour: 3600 } }) });
  const json = async (...words: string[]) => (await world.ok([...words, "--json"])).json;
  await json("fleet", "create", "--count", "1", "--fleet-id", "f");
  const [{ sandboxId: box }] = await json("fleet", "list", "f");
  expect(await json("fleet", "list")).toMatchObject([{ id: "f", status: "running" }]);

  world.model.setScript(shellThenSay(["cat missing", "echo fine", "cat missing"], "Done."));
  const { usage, costUsd } = await json("agent", "prompt", box, "Work", "--harness", "pi");
  await world.tangle(["agent", "prompt", box, "Again", "--harness", "pi", "--max-tokens", "1"]);
  const calls = world.model.requests.length;
  using database = new Database(join(world.tangleHome, "state.db"));
  const setOnRecord = (path: string, value: unknown) =>
    database.run("UPDATE sandboxes SET doc = json_set(doc, ?, json(?))", [path, JSON.stringify(value)]);
  setOnRecord("$.refusedHosts", ["blocked.example\u001b[2J"]);

  const report = await json("intelligence", "sandbox", box, "--max-usd", "0", "--metadata", '{"ticket":42}');
  const findings = {
    cost: { usage, costUsd },
    turns: { total: 2, completed: 1, failed: 1 },
    toolCalls: { total: 3, failed: 2, byTool: [{ count: 3, failed: 2 }] },
    failures: [{ sandboxId: box, code: "BUDGET_EXHAUSTED" }],
    repeatedCommands: [{ command: "cat missing", count: 2, failed: 2 }],
    refusedHosts: ["blocked.example\u001b[2J"],
  };
  expect(report).toMatchObject({
    subject: { id: box },
    status: "completed",
    metadata: { ticket: 42 },
    result: findings,
  });
  expect(report.result.time.turnsMs).toBeWithin(1, report.result.time.runtimeMs);
  const { stdout } = await world.ok(["intelligence", "create", "--subject-type", "fleet", "--subject-id", "f"]);
  expect(stdout).toMatch(/Refused hosts +blocked\.example[\s\S]*cat missing +2 +2/);
  expect(stdout).not.toContain("\u001b");
  expect((await world.tangle(["intelligence", "fleet", "f", "--mode", "agentic"])).stderr).toContain("--mode agentic");
  expect(world.model.requests).toHaveLength(calls);

  const machine = { type: "machine", sandboxId: box };
  const events = [machine, { type: "exec", status: "completed" }];
  expect(await json("fleet", "exec", "f", "true")).toMatchObject({ trace: { events }, intelligence: findings });
  expect(await json("fleet", "usage", "f")).toMatchObject({ trace: { events: [machine] }, intelligence: findings });

  // No GPU is here, so the record is told that it has two.
  setOnRecord("$.template.resources.accelerator", { count: 2 });
  const before = await json("usage");
  expect(before).toMatchObject({ activeSandboxes: 1, totalSandboxes: 1, subscription: null });
  await json("fleet", "delete", "f");
  const after = await json("usage");
  expect(before.computeMinutes).toBeWithin(report.result.time.runtimeMs / 60_000, after.computeMinutes);
  expect(after.totalSandboxes).toBe(0);
  expect(after.gpuSeconds).toBeCloseTo(after.computeMinutes * 120, 3);
  expect(after.gpuCostUsd).toBeCloseTo(after.gpuSeconds, 3);
  expect(await json("usage", "--since", "2999-01-01")).toMatchObject({ computeMinutes: 0, gpuCostUsd: 0 });
  expect(await json("intelligence", "get", report.jobId)).toEqual(report);
  expect(await json("intelligence", "list", "--subject-type", "sandbox")).toEqual([report]);
  expect((await json("intelligence", "list")).map(({ subject }) => subject.id)).toEqual(["f", box]);
});

test("a killed engine keeps the time that its sandboxes had run", async () => {
  await using world = createWorld({ env: { TANGLE_ENGINE_IDLE_MS: "500" } });
  await world.exec(await world.create(), "sleep 1.3");
  const minutes = async () => (await world.ok(["usage", "--json"])).json.computeMinutes;
  await world.killEngine();
  expect(await minutes()).toBeGreaterThan(0);
});
