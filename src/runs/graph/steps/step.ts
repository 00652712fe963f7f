// What every kind of node is given to carry out a visit: its budget, and the files that it begins from and hands on.

import type * as v from "valibot";
import { TangleError } from "../../../base/errors.ts";
import { validate } from "../../../base/validate.ts";
import type { Context } from "../../../engine/engine.ts";
import type { Guest } from "../../../engine/sandboxes/guest.ts";
import { mergeChanges } from "../../../engine/sandboxes/merge.ts";
import { findChanges, resultOn } from "../../../engine/store/changes.ts";
import type { SandboxTemplate } from "../../../engine/store/templates.ts";
import { unwrapJson, valueAt } from "../../../formats/graph/match.ts";
import type { Candidate, Event, Finished, GraphEvent, Outcome } from "../../../graph/run/entries.ts";
import type { GateAnswer, GraphInput, GraphSpec } from "../../../graph/run/request.ts";
import { type Input, knownInput, type RunState, unresolvedBy } from "../../../graph/run/state.ts";
import { runStatusOf } from "../../../graph/run/status.ts";
import { commonAncestor, shortHash, type Visit } from "../../../graph/run/visit.ts";
import type { SeatPool } from "../../../graph/seats/seats.ts";
import { patchOf } from "../../../workspace/changes/store.ts";
import { diffTrees } from "../../../workspace/git/objects.ts";
import type { ActiveRun } from "../../kind.ts";
import type { Budgets } from "../budgets.ts";
import type { StepSandbox } from "../step-sandbox.ts";

export interface GraphShapes {
  spec: GraphSpec;
  input: GraphInput | undefined;
  /** The checkpoint of the source as it was copied. Runs that were rewound from one another have the same. */
  state: { baseId: string };
  event: GraphEvent;
}

/** A graph may come from any client, so what it asks of the engine is checked as a request would be. */
export const validRequest = <Schema extends v.GenericSchema>(schema: Schema, request: unknown): v.InferOutput<Schema> =>
  validate(schema, request, "VALIDATION_ERROR", "The graph is not valid");

export interface Step<Node = Visit["node"]> {
  /** Not cut short by `signal`, so that how a step ended can still be recorded. */
  context: Context;
  signal: AbortSignal;
  state: RunState;
  visit: Visit & { node: Node };
  template: SandboxTemplate;
  sandbox: StepSandbox;
  seats: SeatPool;
  budgets: Budgets;
  run: Pick<ActiveRun<GraphShapes>, "log" | "warn" | "history" | "secrets">;
  /** What the attempt has to show so far. It is logged however the attempt ends. */
  outcome: Omit<Outcome, "visit">;
  record(event: Event): void;
  /** Counts a new attempt. Nothing with an effect may start before. */
  begin(seat?: string): void;
  /** The next queued answer that no other visit has claimed, or else the default. */
  claimAnswer(): GateAnswer | undefined;
  /** Waits until another visit ends, and says whether there was one to wait for. */
  nextEnd(): Promise<boolean>;
}

/** Undefined leaves the visit for later, as at a gate that has no answer yet. */
export type Done = Pick<Finished, "result" | "changesId" | "conversation" | "conflicts" | "queued"> | undefined;

/** Names the current attempt to the engine, which is how a resumed run finds what it got done. */
export const attemptId = ({ state, visit }: Step): string =>
  `${state.id}.${shortHash(visit.id)}.${state.workOn(visit.id).attempts}`;

/** The variables that every command of a graph has. */
export const visitEnv = ({ state, visit }: Step, guest: Guest): Record<string, string> => ({
  CI: guest.env.CI ?? "1",
  TANGLE_RUN_ID: state.id,
  TANGLE_VISIT: visit.id,
});

/** Every seat of the node is at its usage limit. */
export const recordWait = ({ record, visit }: Step, until: Date): void =>
  record({ type: "limited", visit: visit.id, until: until.toISOString() });

/** An earlier engine began an attempt and was killed before it recorded the end. */
export const wasCutShort = ({ state, visit }: Step): boolean => state.workOn(visit.id).openSince !== undefined;

/**
 * Reserves the budget that the visit spends from. If too little is free, it waits for other items to give theirs back.
 * Undefined means that those wait at gates, so this visit has to wait too.
 */
export async function openBudgetFor({ budgets, visit, state, nextEnd }: Step): Promise<string | undefined> {
  for (;;) {
    try {
      return budgets.open(visit.scope);
    } catch (thrown) {
      if (TangleError.from(thrown).code !== "BUDGET_EXHAUSTED") throw thrown;
      if (await nextEnd()) continue;
      if (runStatusOf(state, false).waiting.some(({ scope }) => budgets.itemOf(scope))) return undefined;
      throw thrown;
    }
  }
}

/** Throws the failure on, once the files are kept: unfinished work may still be worth a look. */
export async function keepUnfinished({ sandbox, outcome }: Step, failure: unknown): Promise<never> {
  outcome.changesId = (await sandbox.checkpoint().catch(() => undefined))?.changesId;
  throw failure;
}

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
export async function leftUnresolved({ context }: Step, input: Input, own: string): Promise<string[]> {
  const { conflicts, changesId } = input;
  if (conflicts.length === 0) return [];
  const { snapshot, changes } = findChanges(context, own);
  const before = resultOn(context, snapshot, changesId);
  const changed = (await diffTrees({ gitDir: snapshot.store }, before, changes.result)).map(({ path }) => path);
  return conflicts.filter((path) => !changed.some((other) => other === path || other.startsWith(`${path}/`)));
}
