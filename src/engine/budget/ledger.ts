import type { Budget } from "../../contract/budget.ts";
import { TangleError } from "../../contract/errors.ts";
import type { Table } from "../store/table.ts";

const UNITS = ["tokens", "nanoUsd"] as const;
type Unit = (typeof UNITS)[number];

/** Whole numbers, so that sums are exact. */
export type Amounts = Record<Unit, number>;

export const NANO = 1e9;
export const NOTHING: Amounts = { tokens: 0, nanoUsd: 0 };

export interface Account {
  id: string;
  /** The sandbox or batch that it goes with. */
  ownerId: string;
  /** A unit that is absent has no cap. */
  total: Partial<Amounts>;
  spent: Amounts;
  /** What a provider reported beyond a reservation and all that was free. It is in none of the other figures. */
  overrun: Amounts;
  reservations: Record<string, Amounts>;
}

/** For each capped unit, total = free + reserved + spent, and none is negative. Without a cap, total and free are infinite. */
export type Balance = Record<"total" | "free" | "reserved" | "spent", Amounts>;

const each = (value: (unit: Unit) => number): Amounts => ({ tokens: value("tokens"), nanoUsd: value("nanoUsd") });

export const covers = (available: Amounts, wanted: Amounts): boolean =>
  UNITS.every((unit) => wanted[unit] <= available[unit]);

function balanceOf({ total: caps, spent, reservations }: Account): Balance {
  const total = each((unit) => caps[unit] ?? Number.POSITIVE_INFINITY);
  const reserved = each((unit) => Object.values(reservations).reduce((sum, amounts) => sum + amounts[unit], 0));
  return { total, reserved, spent, free: each((unit) => total[unit] - reserved[unit] - spent[unit]) };
}

/** Every budget. Each change is one synchronous write of one row, so no race or crash can come between its parts. */
export class Ledger {
  private readonly settling = new EventTarget();

  /** A reservation that the last engine left open may have been used in full, so it is charged in full. */
  constructor(private readonly accounts: Pick<Table<Account>, "get" | "put" | "all">) {
    for (const { id, reservations } of accounts.all()) {
      for (const reservation of Object.keys(reservations)) this.settle(id, reservation);
    }
  }

  has(id: string): boolean {
    return this.accounts.get(id) !== undefined;
  }

  balance(id: string): Balance {
    return balanceOf(this.account(id));
  }

  /** Opens the account, or moves the caps that `budget` names. What is spent stays spent, so no cap goes below it. */
  setCaps(id: string, ownerId: string, { maxTokens, maxUsd }: Budget): void {
    const account = this.accounts.get(id) ?? {
      id,
      ownerId,
      total: {},
      spent: NOTHING,
      overrun: NOTHING,
      reservations: {},
    };
    const { spent, reserved } = balanceOf(account);
    const wanted = { tokens: maxTokens, nanoUsd: maxUsd && Math.round(maxUsd * NANO) };
    for (const unit of UNITS) {
      const cap = wanted[unit];
      if (cap !== undefined) account.total[unit] = Math.max(cap, spent[unit] + reserved[unit]);
    }
    this.accounts.put(account);
  }

  /** The reservation's id, or nothing if that much is not free. */
  reserve(id: string, amounts: Amounts): string | undefined {
    const account = this.account(id);
    if (!covers(balanceOf(account).free, amounts)) return undefined;
    const reservation = crypto.randomUUID();
    this.accounts.put({ ...account, reservations: { ...account.reservations, [reservation]: amounts } });
    return reservation;
  }

  /** Charges what was used, or the whole reservation if that is not known, and frees the rest. It counts only once. */
  settle(id: string, reservation: string, used?: Amounts): void {
    const account = this.accounts.get(id);
    const { [reservation]: reserved, ...others } = account?.reservations ?? {};
    if (account && reserved) this.spend({ ...account, reservations: others }, used ?? reserved);
  }

  /** Charges for use that could not be reserved first. */
  charge(id: string, used: Amounts): void {
    this.spend(this.account(id), used);
  }

  /** Resolves when something is next charged to the account or freed. */
  nextSettlement(id: string, signal: AbortSignal): Promise<void> {
    signal.throwIfAborted();
    const waiting = new AbortController();
    return new Promise<void>((resolve, reject) => {
      this.settling.addEventListener(id, () => resolve(), waiting);
      signal.addEventListener("abort", () => reject(signal.reason), waiting);
    }).finally(() => waiting.abort());
  }

  private spend(account: Account, used: Amounts): void {
    const { free } = balanceOf(account);
    const taken = each((unit) => Math.min(used[unit], free[unit]));
    const spent = each((unit) => account.spent[unit] + taken[unit]);
    this.accounts.put({ ...account, spent, overrun: each((unit) => account.overrun[unit] + used[unit] - taken[unit]) });
    this.settling.dispatchEvent(new Event(account.id));
  }

  private account(id: string): Account {
    const account = this.accounts.get(id);
    if (!account) throw new TangleError("NOT_FOUND", `There is no budget ${id}`);
    return account;
  }
}
