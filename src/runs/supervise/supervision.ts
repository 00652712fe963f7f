// A team while it is at work: its state, its log, and its members' sandboxes.

import type { Changes } from "../../api/changes.ts";
import { type TeamEntry, TeamState } from "../../api/supervisor-log.ts";
import { newId } from "../../base/ids.ts";
import type { Context } from "../../engine/engine.ts";
import { captureSandbox, deleteSandbox, restoreChanges } from "../../engine/sandboxes/operations.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { findChanges } from "../../engine/store/changes.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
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

export const sandboxName = ({ id }: Supervision, member: string): string => `${id}-${member}`;

/** Asking again gives the same one, so a kill leaves no second. It starts on its first use. */
export function sandboxFor(run: Supervision, member: string): SandboxRecord {
  const { context, plan } = run;
  const { sandboxes } = context.store;
  const name = sandboxName(run, member);
  const { template, source } = findSandbox(context, plan.sandboxId);
  const fresh = { id: newId("sbx"), name, createdAt: new Date().toISOString(), template, source };
  return sandboxes.latest("name", name) ?? sandboxes.put({ ...fresh, runId: context.run?.id });
}

export const capture = async (context: Context, sandboxId: string): Promise<Changes> =>
  captureSandbox(context, findSandbox(context, sandboxId));

export async function checkOut(context: Context, sandboxId: string, changesId: string): Promise<void> {
  await restoreChanges(context, findSandbox(context, sandboxId), findChanges(context, changesId));
}

export async function removeSandbox(context: Context, idOrName: string): Promise<void> {
  const { sandboxes } = context.store;
  const sandbox = sandboxes.get(idOrName) ?? sandboxes.latest("name", idOrName);
  if (sandbox) await deleteSandbox(context, sandbox, "its sandbox was deleted");
}
