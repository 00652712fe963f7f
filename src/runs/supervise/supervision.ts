import { type TeamEntry, TeamState } from "../../api/supervisor-log.ts";
import type { Context } from "../../engine/engine.ts";
import type { Roles } from "./roles.ts";

/** Where a team's entries are kept: in the log of its own run, or in that of a graph's. */
export interface TeamLog {
  /** Those of earlier attempts. */
  entries: TeamEntry[];
  /** `state` has the entry already. */
  append(entry: TeamEntry, state: TeamState): void;
}

/** A team's state while it is at work, with what it needs to add to it. */
export class Supervision extends TeamState {
  /** A worker was refused with nothing left to refund. Not logged. */
  starved = false;

  constructor(
    readonly id: string,
    readonly context: Context,
    { plan, head }: Pick<TeamState, "plan" | "head">,
    private readonly log: TeamLog,
    readonly roles?: Roles,
  ) {
    super(plan, head);
    for (const entry of log.entries) this.apply(entry);
  }

  /** For steps that save work, which go on when the run is cancelled. */
  get uncancelled(): Context {
    return { ...this.context, signal: this.context.work.signal };
  }

  record(entry: TeamEntry): void {
    this.apply(entry);
    this.log.append(entry, this);
  }
}
