// The files that a visit begins from, and those that it hands on.

import { TangleError } from "../../base/errors.ts";
import { readPatch } from "../../client/changes.ts";
import type { Client } from "../../client/client.ts";
import { listChanged, mergeChanges } from "../../client/driving.ts";
import { unwrapJson, valueAt } from "../../formats/graph/match.ts";
import type { Candidate } from "../run/entries.ts";
import { commonAncestor, type Visit } from "../run/visit.ts";
import type { Step } from "./step.ts";

const SHOWN_DIFF_BYTES = 100_000;

export interface Input {
  changesId: string;
  conflicts: string[];
  candidates?: Candidate[];
}

async function diffStart(client: Client, id: string, from: string): Promise<string> {
  let patch = Buffer.alloc(0);
  for await (const bytes of readPatch(client, { id }, from)) {
    patch = Buffer.concat([patch, bytes]);
    if (patch.length > SHOWN_DIFF_BYTES) return `${patch.subarray(0, SHOWN_DIFF_BYTES)}\n[the rest is left out]\n`;
  }
  return patch.toString();
}

const handedOn = (after: Visit[]): string[] => after.flatMap(({ finished }) => finished?.conflicts ?? []);

async function merge({ client, state, visit: { after } }: Step): Promise<Input> {
  const filesOf = (visit: Visit | undefined): string => visit?.finished?.changesId ?? state.baseId;
  let changesId = filesOf(after[0]);
  const conflicts = new Set(handedOn(after));
  for (const [index, branch] of after.entries()) {
    const from = index > 0 && filesOf(commonAncestor(after.slice(0, index), branch));
    if (!from || from === filesOf(branch)) continue;
    const merged = await mergeChanges(client, changesId, { from, to: filesOf(branch), message: `Merge ${branch.id}` });
    changesId = merged.changes.id;
    for (const path of merged.conflicts) conflicts.add(path);
  }
  return { changesId, conflicts: [...conflicts].sort() };
}

/** The picker works on the files from before the branches parted, and is shown each branch's diff. */
async function offer({ client, state, visit: { after, scope } }: Step): Promise<Input> {
  const [first, ...others] = after as [Visit, ...Visit[]];
  const mapping = first.scope === scope ? undefined : first.scope.item?.mapping;
  const origin =
    mapping?.source ??
    others.reduce<Visit | undefined>((found, branch) => found && commonAncestor([found], branch), first);
  const changesId = origin?.finished?.changesId ?? state.baseId;
  const candidates: Candidate[] = [];
  for (const branch of after) {
    const own = branch.finished?.changesId as string;
    const id = mapping ? String(branch.scope.item?.index) : branch.node.id;
    candidates.push({ id, changesId: own, diff: await diffStart(client, own, changesId) });
  }
  return { changesId, conflicts: [], candidates };
}

export async function inputOf(step: Step): Promise<Input> {
  const { state, visit } = step;
  const { merged } = state.effortOf(visit.id);
  if (merged) return merged;
  if (visit.after.length < 2 && visit.files !== "pick")
    return { changesId: state.inputOf(visit) as string, conflicts: handedOn(visit.after) };
  const input = await (visit.files === "pick" ? offer(step) : merge(step));
  step.record({ type: "merged", visit: visit.id, ...input });
  return input;
}

export function taskFor({ task }: Visit, { conflicts, candidates }: Input): unknown {
  if (candidates) return { ...(task as object), candidates: candidates.map(({ id, diff }) => ({ id, diff })) };
  return conflicts.length > 0 ? { ...(task as object), conflicts } : task;
}

export const pickIn = (answer: unknown, candidates: Candidate[]): Candidate | undefined =>
  candidates.find(({ id }) => id === String(valueAt(unwrapJson(answer), "/pick")));

export const pickProblem = (candidates: Candidate[]): string =>
  `"pick" must be the id of a candidate: ${candidates.map(({ id }) => JSON.stringify(id)).join(", ")}`;

/** What follows a picker has the picked branch's files, in place of the picker's own. */
export function filesAfter(answer: unknown, { candidates }: Input, own: string): string {
  if (!candidates) return own;
  const picked = pickIn(answer, candidates);
  if (picked) return picked.changesId;
  throw new TangleError("OUTPUT_INVALID", "It picked no branch", { cause: pickProblem(candidates) });
}

/** An agent may decide to keep one side as it is. A command resolves a conflict only by changing that path. */
export async function leftUnresolved(
  { client }: Step,
  { conflicts, changesId }: Input,
  own: string,
): Promise<string[]> {
  if (conflicts.length === 0) return [];
  const changed = await listChanged(client, own, changesId);
  return conflicts.filter((path) => !changed.some((other) => other === path || other.startsWith(`${path}/`)));
}
