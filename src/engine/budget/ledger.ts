// Every budget's stored shape, the arithmetic on it, and the transactions that change it.
import { once } from "node:events";
import type { Budget, BudgetState } from "../../api/budget.ts";
import { TangleError } from "../../base/errors.ts";
import type { Table } from "../store/table.ts";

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
type Balance = Record<"total" | "free" | "reserved" | "spent", Amounts> & { callsInFlight: number };

export const each = (value: (unit: Unit) => number): Amounts => ({
  tokens: value("tokens"),
  nanoUsd: value("nanoUsd"),
  iterations: value("iterations"),
});

export const covers = (available: Amounts, wanted: Amounts): boolean =>
  UNITS.every((unit) => wanted[unit] <= available[unit]);

function balanceOf({ total: caps, spent, calls, children }: Account): Balance {
  const held = [...Object.values(calls), ...Object.values(children)];
  const total = each((unit) => caps[unit] ?? Number.POSITIVE_INFINITY);
  const reserved = each((unit) => held.reduce((sum, amounts) => sum + amounts[unit], 0));
  const free = each((unit) => total[unit] - reserved[unit] - spent[unit]);
  return { total, reserved, spent, free, callsInFlight: Object.keys(calls).length };
}

/** The account with the caps that `budget` sets. No cap goes below what is already spent or reserved. */
function recapped(account: Account, { maxTokens, maxUsd, maxIterations }: Budget): Account {
  const { spent, reserved } = balanceOf(account);
  const wanted = { tokens: maxTokens, nanoUsd: maxUsd && Math.round(maxUsd * NANO), iterations: maxIterations };
  const total = { ...account.total };
  for (const unit of UNITS) {
    const cap = wanted[unit];
    if (cap !== undefined) total[unit] = Math.max(cap, spent[unit] + reserved[unit]);
  }
  return { ...account, total };
}

function charged(account: Account, used: Amounts): Account {
  const { free } = balanceOf(account);
  const taken = each((unit) => Math.min(used[unit], free[unit]));
  const spent = each((unit) => account.spent[unit] + taken[unit]);
  return { ...account, spent, overrun: each((unit) => account.overrun[unit] + used[unit] - taken[unit]) };
}

function describeAccount(account: Account): BudgetState {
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

const FLAGS = { tokens: "a token cap", nanoUsd: "a dollar cap", iterations: "an iteration cap" };

type AccountIds = Pick<Account, "id" | "parentId"> & { ownerId?: string };

interface LedgerStore {
  budgets: Pick<Table<Account>, "get" | "put" | "all" | "delete">;
  transaction(work: () => void): void;
}

const without = <Value>({ ...record }: Record<string, Value>, key: string): Record<string, Value> => {
  delete record[key];
  return record;
};

/** A budget that a server sets, which every model call of one user must also fit. */
export interface SpendQuota {
  /** The same whichever account is current. */
  name: string;
  ledger: Ledger;
  readonly accountId: string;
  exhausted(why: string): TangleError;
}

/** Every budget. Each change is one synchronous transaction, so no race or crash can come between its parts. */
export class Ledger {
  private readonly changes = new EventTarget();

  /** A call that the last engine left open may have used all of its reservation, so it is charged in full. */
  constructor(
    private readonly store: LedgerStore,
    readonly quota?: SpendQuota,
  ) {
    for (const { id, calls } of store.budgets.all()) for (const call of Object.keys(calls)) this.finishCall(id, call);
  }

  has(id: string): boolean {
    return this.store.budgets.get(id) !== undefined;
  }

  balance(id: string): Balance {
    return balanceOf(this.account(id));
  }

  describe(id: string): BudgetState {
    return describeAccount(this.account(id));
  }

  /** Opens the account, or changes its caps. A child's caps are reserved from its parent, in full or not at all. */
  open({ id, parentId, ownerId = parentId ?? id }: AccountIds, budget: Budget): void {
    const blank = { id, ownerId, parentId, total: {}, spent: NOTHING, overrun: NOTHING, calls: {}, children: {} };
    const earlier = this.store.budgets.get(id);
    if (earlier?.closed) return;
    const account = recapped(earlier ?? blank, budget);
    this.store.transaction(() => {
      if (account.parentId) this.reserveForChild(this.account(account.parentId), account);
      this.store.budgets.put(account);
    });
  }

  /** Charges the parent what was spent, children and open calls included, and frees the rest. */
  close(id: string): void {
    const { closed, calls, children } = this.account(id);
    if (closed) return;
    this.store.transaction(() => {
      for (const child of Object.keys(children)) this.close(child);
      for (const call of Object.keys(calls)) this.finishCall(id, call);
      const { parentId, spent, overrun } = this.save({ ...this.account(id), closed: true });
      const parent = parentId && this.store.budgets.get(parentId);
      const used = each((unit) => spent[unit] + overrun[unit]);
      if (parent) this.save(charged({ ...parent, children: without(parent.children, id) }, used));
    });
  }

  /** Closes it first, so that what it spent stays charged to its parent. */
  delete(id: string): void {
    this.store.transaction(() => {
      this.close(id);
      for (const child of this.store.budgets.all()) if (child.parentId === id) this.delete(child.id);
      this.store.budgets.delete(id);
    });
  }

  /** The reservation's id, or nothing if that much is not free. */
  reserve(id: string, amounts: Amounts): string | undefined {
    const account = this.openAccount(id);
    if (!covers(balanceOf(account).free, amounts)) return undefined;
    const call = crypto.randomUUID();
    this.store.budgets.put({ ...account, calls: { ...account.calls, [call]: amounts } });
    return call;
  }

  /** Charges what was used, or the whole reservation if that is not known, and frees the rest. It counts only once. */
  finishCall(id: string, call: string, used?: Amounts): void {
    const account = this.store.budgets.get(id);
    const reserved = account?.calls[call];
    if (account && reserved) this.save(charged({ ...account, calls: without(account.calls, call) }, used ?? reserved));
  }

  /** Charges for use that could not be reserved first. */
  charge(id: string, used: Amounts): void {
    const account = this.account(id);
    this.save(charged(account, used));
    if (account.closed && account.parentId) this.charge(account.parentId, used);
  }

  /** Resolves when something is next charged to the account or freed. */
  async nextChange(id: string, signal: AbortSignal): Promise<void> {
    await once(this.changes, id, { signal }).catch(() => signal.throwIfAborted());
  }

  private reserveForChild(parent: Account, { id, total }: Account): void {
    this.openAccount(parent.id);
    const uncapped = UNITS.find((unit) => parent.total[unit] !== undefined && total[unit] === undefined);
    const cause = "its parent has one";
    if (uncapped) throw new TangleError("VALIDATION_ERROR", `This budget needs ${FLAGS[uncapped]}`, { cause });
    const caps = each((unit) => total[unit] ?? 0);
    const children = without(parent.children, id);
    if (!covers(balanceOf({ ...parent, children }).free, caps)) {
      throw new TangleError("BUDGET_EXHAUSTED", "The parent budget cannot cover this one", {
        nextStep: "Ask for less, or wait for what its other children leave unspent.",
        details: { free: describeAccount(parent).free },
      });
    }
    this.save({ ...parent, children: { ...children, [id]: caps } });
  }

  private save(account: Account): Account {
    this.store.budgets.put(account);
    this.changes.dispatchEvent(new Event(account.id));
    return account;
  }

  private account(id: string): Account {
    const account = this.store.budgets.get(id);
    if (!account) throw new TangleError("NOT_FOUND", `There is no budget ${id}`);
    return account;
  }

  private openAccount(id: string): Account {
    const account = this.account(id);
    if (account.closed) throw new TangleError("BUDGET_EXHAUSTED", "The budget has been closed");
    return account;
  }
}
