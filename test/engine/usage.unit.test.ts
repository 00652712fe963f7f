import { afterAll, expect, test } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { usageOf } from "../../src/api/usage.ts";
import { openStore } from "../../src/engine/store/open.ts";
import { UsageRecorder } from "../../src/engine/usage.ts";

const folder = mkdtempSync(join(tmpdir(), "tangle-usage-"));
afterAll(() => rmSync(folder, { recursive: true }));
const newStore = () => openStore(mkdtempSync(join(folder, "home-")));
const tokens = (inputTokens: number) => usageOf({ inputTokens });

test("a time in the middle of a day counts only the calls from then on", () => {
  using store = newStore();
  const times = ["01T23:59:59", "02T00:00:00", "02T11:59:59", "02T12:00:00", "03T00:00:00"];
  const at = (time: string) => Date.parse(`2026-03-${time}Z`);
  for (const [index, time] of times.entries())
    store.usage.save({ at: at(time), usage: tokens(10 ** index), costUsd: 1 });
  expect(times.map((time) => store.usage.report(at(time)).totalTokens)).toEqual([11111, 11110, 11100, 11000, 10000]);
  expect(store.usage.report(at("02T12:00:00")).byDay).toMatchObject([
    { day: "2026-03-02", costUsd: 1 },
    { day: "2026-03-03", costUsd: 1 },
  ]);
});

test("a call counts in its run and in the run that started that", () => {
  using store = newStore();
  const recorder = new UsageRecorder({ store, run: { id: "inner", rootId: "outer" } }, { agent: "codex" });
  for (const [model, count, costUsd] of [
    ["known", 5, 1],
    ["a", 10, null],
    ["b", 30, null],
  ] as const) {
    recorder.openCall();
    recorder.closeCall({ model, usage: tokens(count), costUsd });
  }
  for (const run of ["inner", "outer"]) expect(store.usage.spentBy(run)).toEqual({ totalTokens: 45, costUsd: null });
});

test("an agent's running total is counted once", () => {
  using store = newStore();
  const recorder = new UsageRecorder({ store }, { agent: "amp" });
  for (const soFar of [10, 25, 25]) recorder.report(tokens(soFar));
  expect(store.usage.report(0)).toMatchObject({ totalTokens: 25, calls: 1, costUsd: null, byModel: [{ model: null }] });
  store.check();
});
