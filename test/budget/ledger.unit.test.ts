import { expect, test } from "bun:test";
import fc from "fast-check";
import { usageOf } from "../../src/api/usage.ts";
import { Allowance } from "../../src/engine/budget/allowance.ts";
import { InputBound } from "../../src/engine/budget/input-bound.ts";
import { Ledger, UNITS } from "../../src/engine/budget/ledger.ts";
import { outputCapOf } from "../../src/engine/budget/output-cap.ts";
import { traitsOf } from "../../src/harnesses/models.ts";

/** Keeps only what was written, as a disk does. */
function disk() {
  const rows = new Map<string, string>();
  const budgets = {
    get: (id: string) => JSON.parse(rows.get(id) ?? "null") ?? undefined,
    all: () => [...rows.values()].map((row) => JSON.parse(row)),
    delete: (id: string) => void rows.delete(id),
    put(row) {
      rows.set(row.id, JSON.stringify(row));
      return row;
    },
  };
  return { budgets, transaction: (work: () => void) => work() };
}

const KINDS = [
  "reserve",
  "reserve",
  "reserve",
  "finish",
  "finish",
  "cut",
  "charge",
  "spawn",
  "spawn",
  "close",
  "recap",
  "crash",
];
const capsOf = ({ tokens, nanoUsd, iterations }, times: number) => ({
  maxTokens: 1 + tokens * times,
  maxUsd: (1 + nanoUsd * times) / 1e9,
  maxIterations: 1 + iterations * times,
});

test("over any order of reserving, settling, nesting and crashing, nothing is lost and nothing goes below zero", () => {
  const amounts = fc.record({ tokens: fc.nat(400), nanoUsd: fc.nat(400), iterations: fc.nat(400) });
  const step = fc.record({ kind: fc.constantFrom(...KINDS), amounts, pick: fc.nat() });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
      const books = disk();
      let ledger = new Ledger(books);
      ledger.open({ id: "root" }, capsOf({ tokens: 400, nanoUsd: 400, iterations: 400 }, 15));
      // The model: every use that should have been charged, and the calls still open.
      const used = [];
      const open = new Map();
      const issued: [string, string][] = [];
      const endCalls = (ended: (account: string) => boolean) => {
        for (const [call, { id, amounts }] of open) if (ended(id)) used.push(amounts) && open.delete(call);
      };
      for (const [index, { kind, amounts, pick }] of steps.entries()) {
        const accounts = books.budgets.all();
        const { id, closed } = accounts[pick % accounts.length];
        const [owner, call] = issued[pick % issued.length] ?? [];
        try {
          if (kind === "reserve") {
            const reserved = ledger.reserve(id, amounts);
            if (reserved) issued.push([id, reserved]) && open.set(reserved, { id, amounts });
          } else if (kind === "charge") {
            ledger.charge(id, amounts);
            used.push(amounts);
          } else if (kind === "spawn") ledger.open({ id: `child${index}`, parentId: id }, capsOf(amounts, 4));
          else if (kind === "recap") ledger.open({ id }, capsOf(amounts, 10));
          else if (kind === "close" && id !== "root" && !closed) {
            ledger.close(id);
            endCalls((account) => books.budgets.get(account).closed);
          } else if (kind === "crash") {
            ledger = new Ledger(books);
            endCalls(() => true);
          } else if (call && (kind === "finish" || kind === "cut")) {
            ledger.finishCall(owner, call, kind === "finish" ? amounts : undefined);
            if (open.has(call)) used.push(kind === "finish" ? amounts : open.get(call).amounts);
            open.delete(call);
          }
        } catch (error) {
          expect(error.code).toBe("BUDGET_EXHAUSTED");
        }
        const live = books.budgets.all().filter((account) => !account.closed);
        for (const unit of UNITS) {
          const sum = (all) => all.reduce((so, one) => so + one[unit], 0);
          for (const account of live) {
            const { total, free, spent } = ledger.balance(account.id);
            const calls = [...open.values()].filter((one) => one.id === account.id).map((one) => one.amounts);
            const children = live.filter(({ parentId }) => parentId === account.id).map((child) => child.total);
            expect(free[unit]).toBeGreaterThanOrEqual(0);
            expect(free[unit] + sum(calls) + sum(children) + spent[unit]).toBe(total[unit]);
          }
          expect(sum(live.flatMap(({ spent, overrun }) => [spent, overrun]))).toBe(sum(used));
        }
      }
    }),
    { seed: 21, numRuns: 200 },
  );
});

test("under a capped parent a child needs a cap, and gives back only what it did not spend", () => {
  const ledger = new Ledger(disk());
  ledger.open({ id: "parent" }, { maxUsd: 1 });
  expect(() => ledger.open({ id: "child", parentId: "parent" }, { maxTokens: 5 })).toThrow("needs a dollar cap");
  ledger.open({ id: "child", parentId: "parent" }, { maxUsd: 0.75 });
  expect(() => ledger.open({ id: "other", parentId: "parent" }, { maxUsd: 0.5 })).toThrow("cannot cover");
  ledger.charge("child", { tokens: 9, nanoUsd: 0.25e9, iterations: 1 });
  ledger.delete("child");
  expect(ledger.describe("parent")).toMatchObject({
    free: { usd: 0.75, tokens: null },
    spent: { usd: 0.25, tokens: 9 },
  });
});

function allowanceOf(maxTokens: number) {
  const ledger = new Ledger(disk());
  const id = crypto.randomUUID();
  ledger.open({ id }, { maxTokens });
  const allowance = new Allowance(ledger, id);
  const { signal } = new AbortController();
  const call = {
    api: "messages",
    model: "m",
    traits: traitsOf("m"),
    body: Buffer.alloc(1000),
    pricing: { of: () => 0 },
    countInput: async () => 100,
    signal,
  } as const;
  return (max_tokens: number) => allowance.admit({ ...call, request: { model: "m", max_tokens } });
}

const spend = (outputTokens: number, counted = true) => ({
  model: "m",
  usage: usageOf({ inputTokens: 100, outputTokens }),
  counted,
  costUsd: 0,
});

test("a call that only a reservation keeps out waits, and then has its whole cap", async () => {
  const admit = allowanceOf(6000);
  const first = await admit(4000);
  const second = admit(4000);
  expect(await Promise.race([second, Bun.sleep(0).then(() => "waiting")])).toBe("waiting");
  first.finish(spend(50));
  expect((await second).request.max_tokens).toBe(4000);
});

test("a cut call is charged in full, the next cap is lowered to what is left, and reaching it ends the turn", async () => {
  const admit = allowanceOf(6000);
  (await admit(4000)).finish(spend(1, false));
  const last = await admit(4000);
  expect(last.request.max_tokens).toBe(6000 - 5000 - 102);
  expect(last.finish(spend(898))?.code).toBe("BUDGET_EXHAUSTED");
  await expect(admit(4000)).rejects.toMatchObject({ code: "BUDGET_EXHAUSTED" });
});

test("the tighter bound is the provider's count, else the last input plus what was added, else an estimate", () => {
  const bound = new InputBound();
  const request = (history: string) => Buffer.from(`{"messages":"${history}","tools":"${"t".repeat(977)}"}`);
  const first = request("");
  expect(bound.tighten("m", first, undefined)).toBe(Math.ceil(first.length / 2.5));
  bound.record("m", first, 200);
  expect([bound.tighten("m", request("12345"), undefined), bound.tighten("m", request("12345"), 100)]).toEqual([
    205, 102,
  ]);
});

test("a lowered cap stays a valid request in each API", () => {
  const capOf = (api, request) => outputCapOf(api, request, traitsOf(request.model));
  const thinking = { model: "m", max_tokens: 32_000, thinking: { type: "enabled", budget_tokens: 20_000 } };
  expect(capOf("messages", thinking).apply(1280)).toMatchObject({
    max_tokens: 1280,
    thinking: { budget_tokens: 1024 },
  });
  expect(capOf("responses", { model: "gpt-5.5" }).apply(900)).toEqual({
    model: "gpt-5.5",
    max_output_tokens: 900,
  });
  expect(capOf("chat", { model: "gpt-5.5" }).apply(900)).toEqual({
    model: "gpt-5.5",
    max_completion_tokens: 900,
  });
  expect(capOf("chat", { model: "llama", n: 3 })).toMatchObject({ answers: 3, wanted: 16_384 });
});
