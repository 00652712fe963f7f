// One budget's stored shape, and the arithmetic on it.
import type { Budget, BudgetState } from "../../api/budget.ts";

export const UNITS = ["tokens", "nanoUsd", "iterations"] as const;
type Unit = (typeof UNITS)[number];

/** Whole numbers, so that sums are exact. */
export type Amounts = Record<Unit, number>;

export const NANO = 1e9;
export const NOTHING: Amounts = { tokens: 0, nanoUsd: 0, iterations: 0 };

export interface Account {
  id: string;
  /** Deleting this owner, such as a sandbox or a parent budget, deletes the budget too. */
  ownerId: string;
  parentId?: string;
  /** Its spending has been charged to its parent, and it can reserve no more. */
  closed?: boolean;
  /** A unit that is absent has no cap. */
  total: Partial<Amounts>;
  spent: Amounts;
  /** Use that exceeded both its reservation and the free balance. The other figures do not include it. */
  overrun: Amounts;
  /** Held for model calls in flight, and for open children, by their ids. */
  calls: Record<string, Amounts>;
  children: Record<string, Amounts>;
}

/** For each capped unit, total = free + reserved + spent, and none is negative. With no cap, total and free are infinite. */
export type Balance = Record<"total" | "free" | "reserved" | "spent", Amounts> & { callsInFlight: number };

export const each = (value: (unit: Unit) => number): Amounts => ({
  tokens: value("tokens"),
  nanoUsd: value("nanoUsd"),
  iterations: value("iterations"),
});

export const covers = (available: Amounts, wanted: Amounts): boolean =>
  UNITS.every((unit) => wanted[unit] <= available[unit]);

export function balanceOf({ total: caps, spent, calls, children }: Account): Balance {
  const held = [...Object.values(calls), ...Object.values(children)];
  const total = each((unit) => caps[unit] ?? Number.POSITIVE_INFINITY);
  const reserved = each((unit) => held.reduce((sum, amounts) => sum + amounts[unit], 0));
  const free = each((unit) => total[unit] - reserved[unit] - spent[unit]);
  return { total, reserved, spent, free, callsInFlight: Object.keys(calls).length };
}

/** The account with the caps that `budget` sets. No cap goes below what is already spent or reserved. */
export function recapped(account: Account, { maxTokens, maxUsd, maxIterations }: Budget): Account {
  const { spent, reserved } = balanceOf(account);
  const wanted = { tokens: maxTokens, nanoUsd: maxUsd && Math.round(maxUsd * NANO), iterations: maxIterations };
  const total = { ...account.total };
  for (const unit of UNITS) {
    const cap = wanted[unit];
    if (cap !== undefined) total[unit] = Math.max(cap, spent[unit] + reserved[unit]);
  }
  return { ...account, total };
}

export function charged(account: Account, used: Amounts): Account {
  const { free } = balanceOf(account);
  const taken = each((unit) => Math.min(used[unit], free[unit]));
  const spent = each((unit) => account.spent[unit] + taken[unit]);
  return { ...account, spent, overrun: each((unit) => account.overrun[unit] + used[unit] - taken[unit]) };
}

export function describeAccount(account: Account): BudgetState {
  const { id, parentId, closed = false } = account;
  const { total, free, reserved, spent } = balanceOf(account);
  const figures = <Value>({ tokens, nanoUsd, iterations }: Amounts, show: (value: number) => Value) => ({
    tokens: show(tokens),
    usd: show(nanoUsd / NANO),
    iterations: show(iterations),
  });
  const capped = (value: number): number | null => (Number.isFinite(value) ? value : null);
  const open = { total: figures(total, capped), free: figures(free, capped) };
  return { id, parentId, closed, ...open, reserved: figures(reserved, Number), spent: figures(spent, Number) };
}
