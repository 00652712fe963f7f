import type { Budget, BudgetState } from "../../api/budget.ts";
import { TangleError } from "../../base/errors.ts";
import type { Table } from "../store/table.ts";
import {
  type Account,
  type Amounts,
  type Balance,
  balanceOf,
  charged,
  covers,
  describeAccount,
  each,
  NOTHING,
  recapped,
  UNITS,
} from "./account.ts";

const FLAGS = { tokens: "a token cap", nanoUsd: "a dollar cap", iterations: "an iteration cap" };

interface LedgerStore {
  budgets: Pick<Table<Account>, "get" | "put" | "all" | "delete">;
  transaction(work: () => void): void;
}

const without = <Value>({ ...record }: Record<string, Value>, key: string): Record<string, Value> => {
  delete record[key];
  return record;
};

/** Every budget. Each change is one synchronous transaction, so no race or crash can come between its parts. */
export class Ledger {
  private readonly changes = new EventTarget();

  /** A call that the last engine left open may have used all of its reservation, so it is charged in full. */
  constructor(private readonly store: LedgerStore) {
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
  open(
    { id, parentId, ownerId = parentId ?? id }: { id: string; parentId?: string; ownerId?: string },
    budget: Budget,
  ): void {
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
  nextChange(id: string, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const waiting = new AbortController();
    return new Promise<void>((resolve, reject) => {
      this.changes.addEventListener(id, () => resolve(), waiting);
      signal.addEventListener("abort", () => reject(signal.reason), waiting);
    }).finally(() => waiting.abort());
  }

  private reserveForChild(parent: Account, { id, total }: Account): void {
    this.openAccount(parent.id);
    const uncapped = UNITS.find((unit) => parent.total[unit] !== undefined && total[unit] === undefined);
    if (uncapped) {
      throw new TangleError("VALIDATION_ERROR", `This budget needs ${FLAGS[uncapped]}`, {
        cause: "its parent has one",
      });
    }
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
