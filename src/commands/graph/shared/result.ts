import type { Changes } from "../../../api/changes.ts";
import { TangleError } from "../../../base/errors.ts";
import type { Argument, Flag } from "../../../cli/flags.ts";
import { getChanges } from "../../../client/changes.ts";
import type { Client } from "../../../client/client.ts";
import { headOf } from "../../../graph/inspect.ts";
import { findVisit, type LoadedRun } from "../../../graph/run/load.ts";

export const RUN = { description: "A run's id" } as const satisfies Argument;

export const AT = {
  type: "string",
  value: "node",
  description: "Take the files as the last visit to this node left them, or one such as review#2",
} as const satisfies Flag;

function checkpointAt(state: LoadedRun["state"], at: string): string {
  const { id } = findVisit(state, at);
  const { changesId } = state.effortOf(id);
  if (changesId) return changesId;
  throw new TangleError("INVALID_STATE", `${id} has left no files yet`, { fix: `tangle graph inspect ${state.id}` });
}

export async function changesOfRun(
  client: Client,
  { stored, state }: LoadedRun,
  at: string | undefined,
): Promise<Changes> {
  return { ...(await getChanges(client, at ? checkpointAt(state, at) : headOf(state))), notes: stored.notes };
}
