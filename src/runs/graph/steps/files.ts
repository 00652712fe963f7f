// The files that a visit begins from, and those that it hands on.

import { TangleError } from "../../../base/errors.ts";
import type { Context } from "../../../engine/engine.ts";
import { mergeChanges } from "../../../engine/sandboxes/merge.ts";
import { findChanges, resultOn } from "../../../engine/store/changes.ts";
import { unwrapJson, valueAt } from "../../../formats/graph/match.ts";
import type { Candidate } from "../../../graph/run/entries.ts";
import { type Input, knownInput, unresolvedBy } from "../../../graph/run/state.ts";
import { commonAncestor, type Visit } from "../../../graph/run/visit.ts";
import { patchOf } from "../../../workspace/changes/store.ts";
import { diffTrees } from "../../../workspace/git/objects.ts";
import type { Step } from "./step.ts";

const SHOWN_DIFF_BYTES = 100_000;

async function diffStart(context: Context, id: string, from: string): Promise<string> {
  const { snapshot, changes } = findChanges(context, id);
  let patch = Buffer.alloc(0);
  for await (const bytes of patchOf(snapshot, { ...changes, base: resultOn(context, snapshot, from) })) {
    patch = Buffer.concat([patch, bytes]);
    if (patch.length > SHOWN_DIFF_BYTES) return `${patch.subarray(0, SHOWN_DIFF_BYTES)}\n[the rest is left out]\n`;
  }
  return patch.toString();
}

async function merge({ context, state, visit: { after } }: Step): Promise<Input> {
  const filesOf = (visit: Visit | undefined): string => visit?.finished?.changesId ?? state.baseId;
  let changesId = filesOf(after[0]);
  const conflicts = new Set(unresolvedBy(after));
  for (const [index, branch] of after.entries()) {
    const from = index > 0 && filesOf(commonAncestor(after.slice(0, index), branch));
    if (!from || from === filesOf(branch)) continue;
    const merged = await mergeChanges(context, changesId, { from, to: filesOf(branch), message: `Merge ${branch.id}` });
    changesId = merged.changes.id;
    for (const path of merged.conflicts) conflicts.add(path);
  }
  return { changesId, conflicts: [...conflicts].sort() };
}

/** The picker works on the files from before the branches parted, and is shown each branch's diff. */
async function offer({ context, state, visit: { after, scope } }: Step): Promise<Input> {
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
    candidates.push({ id, changesId: own, diff: await diffStart(context, own, changesId) });
  }
  return { changesId, conflicts: [], candidates };
}

export async function inputOf(step: Step): Promise<Input> {
  const { state, visit } = step;
  const known = knownInput(state, visit);
  if (known) return known;
  const input = await (visit.files === "pick" ? offer(step) : merge(step));
  step.record({ type: "merged", visit: visit.id, ...input });
  return input;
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
  { context }: Step,
  { conflicts, changesId }: Input,
  own: string,
): Promise<string[]> {
  if (conflicts.length === 0) return [];
  const { snapshot, changes } = findChanges(context, own);
  const differences = await diffTrees(
    { gitDir: snapshot.store },
    resultOn(context, snapshot, changesId),
    changes.result,
  );
  const changed = differences.map(({ path }) => path);
  return conflicts.filter((path) => !changed.some((other) => other === path || other.startsWith(`${path}/`)));
}
