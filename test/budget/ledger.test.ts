import { expect, test } from "bun:test";
import fc from "fast-check";
import { usageOf } from "../../src/contract/usage.ts";
import { Allowance } from "../../src/engine/budget/allowance.ts";
import { InputBound } from "../../src/engine/budget/input-bound.ts";
import { Ledger } from "../../src/engine/budget/ledger.ts";
import { outputCapOf } from "../../src/engine/budget/output-cap.ts";

/** Keeps only what was written, as a disk does. */
function disk() {
  const rows = new Map<string, string>();
  return {
    get: (id: string) => JSON.parse(rows.get(id) ?? "null") ?? undefined,
    all: () => [...rows.values()].map((row) => JSON.parse(row)),
    put(row) {
      rows.set(row.id, JSON.stringify(row));
      return row;
    },
  };
}

test("over any order of reserving, settling, recapping and crashing, nothing is lost and nothing goes below zero", () => {
  const amounts = fc.record({ tokens: fc.nat(400), nanoUsd: fc.nat(400) });
  const step = fc.record({
    kind: fc.constantFrom("reserve", "reserve", "settle", "cut", "charge", "recap", "crash"),
    amounts,
    pick: fc.nat(),
  });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
      const rows = disk();
      let ledger = new Ledger(rows);
      ledger.setCaps("a", "owner", { maxTokens: 3000, maxUsd: 3000e-9 });
      const issued: string[] = [];
      const open = new Map<string, { tokens: number; nanoUsd: number }>();
      const charged = [];
      for (const { kind, amounts, pick } of steps) {
        const chosen = issued[pick % issued.length];
        if (kind === "reserve") {
          const { free } = ledger.balance("a");
          const id = ledger.reserve("a", amounts);
          expect(id !== undefined).toBe(amounts.tokens <= free.tokens && amounts.nanoUsd <= free.nanoUsd);
          if (id) issued.push(id) && open.set(id, amounts);
        } else if (kind === "charge") {
          ledger.charge("a", amounts);
          charged.push(amounts);
        } else if (kind === "recap") {
          ledger.setCaps("a", "owner", { maxTokens: 1 + (pick % 6000) });
        } else if (kind === "crash") {
          ledger = new Ledger(rows);
          charged.push(...open.values());
          open.clear();
        } else if (chosen) {
          ledger.settle("a", chosen, kind === "settle" ? amounts : undefined);
          if (open.has(chosen)) charged.push(kind === "settle" ? amounts : open.get(chosen));
          open.delete(chosen);
        }
        const { total, free, reserved, spent } = ledger.balance("a");
        for (const unit of ["tokens", "nanoUsd"] as const) {
          const sum = (all) => [...all].reduce((so, one) => so + one[unit], 0);
          expect([reserved[unit], spent[unit] + rows.get("a").overrun[unit]]).toEqual([
            sum(open.values()),
            sum(charged),
          ]);
          expect(free[unit]).toBeGreaterThanOrEqual(0);
          expect(free[unit] + sum(open.values()) + spent[unit]).toBe(total[unit]);
        }
      }
    }),
    { seed: 21, numRuns: 200 },
  );
});

function allowanceOf(maxTokens: number) {
  const ledger = new Ledger(disk());
  ledger.setCaps("a", "owner", { maxTokens });
  const allowance = new Allowance(ledger, "a");
  const { signal } = new AbortController();
  const call = {
    api: "messages",
    body: new Uint8Array(1000),
    pricing: () => 0,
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
  first.settle(spend(50));
  expect((await second).request.max_tokens).toBe(4000);
});

test("a cut call is charged in full, the next cap is lowered to what is left, and reaching it ends the turn", async () => {
  const admit = allowanceOf(6000);
  (await admit(4000)).settle(spend(1, false));
  const last = await admit(4000);
  expect(last.request.max_tokens).toBe(6000 - 5000 - 102);
  expect(last.settle(spend(898))?.code).toBe("BUDGET_EXHAUSTED");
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
  const thinking = { model: "m", max_tokens: 32_000, thinking: { type: "enabled", budget_tokens: 20_000 } };
  expect(outputCapOf("messages", thinking).apply(1280)).toMatchObject({
    max_tokens: 1280,
    thinking: { budget_tokens: 1024 },
  });
  expect(outputCapOf("responses", { model: "gpt-5.5" }).apply(900)).toEqual({
    model: "gpt-5.5",
    max_output_tokens: 900,
  });
  expect(outputCapOf("chat", { model: "gpt-5.5" }).apply(900)).toEqual({
    model: "gpt-5.5",
    max_completion_tokens: 900,
  });
  expect(outputCapOf("chat", { model: "llama", n: 3 })).toMatchObject({ answers: 3, wanted: 16_384 });
});
