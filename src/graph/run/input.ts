// What a visit is given to work from.
import type { Candidate } from "./entries.ts";
import type { RunState } from "./state.ts";
import type { Visit } from "./visit.ts";

export interface Input {
  changesId: string;
  conflicts: string[];
  candidates?: Candidate[];
}

/** The conflicts that those visits left as they were. */
export const handedOn = (after: Visit[]): string[] => after.flatMap(({ finished }) => finished?.conflicts ?? []);

/** Undefined while branches have yet to be merged for it. */
export function knownInput(state: RunState, visit: Visit): Input | undefined {
  const { merged } = state.effortOf(visit.id);
  if (merged || visit.after.length > 1 || visit.files === "pick") return merged;
  return { changesId: state.inputOf(visit) as string, conflicts: handedOn(visit.after) };
}

export function taskFor({ task }: Visit, { conflicts, candidates }: Input): unknown {
  if (candidates) return { ...(task as object), candidates: candidates.map(({ id, diff }) => ({ id, diff })) };
  return conflicts.length > 0 ? { ...(task as object), conflicts } : task;
}
