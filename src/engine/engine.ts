import type { CallerEnv } from "../contract/local-engine.ts";
import type { Ledger } from "./budget/ledger.ts";
import type { SandboxPool } from "./sandboxes/pool.ts";
import type { Store } from "./store/store.ts";
import type { Turns } from "./turns/turns.ts";
import type { Work } from "./work.ts";

/** What every part of the engine shares. */
export interface Engine {
  home: string;
  store: Store;
  pool: SandboxPool;
  ledger: Ledger;
  turns: Turns;
  work: Work;
}

/** The engine, acting for one client. */
export interface Context extends Engine {
  /** The client's keys, PATH and proxies. Held in memory only. */
  caller: CallerEnv;
  /** The budget that every turn of this work shares. */
  budgetId?: string;
  /** Aborts when the work is cancelled or the engine stops. Its reason is a TangleError. */
  signal: AbortSignal;
}
