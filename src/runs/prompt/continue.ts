// Going on with an earlier run's conversation, on the user's files as they are now.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { PromptSpec } from "../../api/prompt.ts";
import type { CreateSandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { pick } from "../../base/fields.ts";
import { tryRead } from "../../base/try-read.ts";
import type { Progress } from "../../drivers/driver.ts";
import { planRerun, rerunSetup } from "../../engine/checks/setup-again.ts";
import type { Context } from "../../engine/engine.ts";
import { turnsIn } from "../../engine/sandboxes/about.ts";
import { isMidTurn } from "../../engine/sandboxes/applied.ts";
import { restoreWorkspace } from "../../engine/sandboxes/capture.ts";
import { planTemplate, sandboxFieldsOf } from "../../engine/sandboxes/create.ts";
import { captureSandbox } from "../../engine/sandboxes/operations.ts";
import { Script } from "../../engine/sandboxes/output.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { findChanges } from "../../engine/store/changes.ts";
import type { ChangesRecord, SandboxRecord, SessionRecord, Store } from "../../engine/store/store.ts";
import type { TemplatePlan } from "../../engine/store/templates.ts";
import { sessionFolder } from "../../engine/turns/agent-setup.ts";
import { markedFiles, mergeCommits, USER_AND_AGENT } from "../../workspace/changes/merge.ts";
import { packForApply } from "../../workspace/changes/store.ts";
import { diffTrees, storePack } from "../../workspace/git/objects.ts";
import { treeOf } from "../../workspace/git/repository.ts";
import { tryGit } from "../../workspace/git/run.ts";
import { gitDirOf } from "../../workspace/snapshot/layers.ts";
import type { Snapshot } from "../../workspace/snapshot/snapshot-types.ts";
import { namePaths } from "../../workspace/tree/paths.ts";
import type { ActiveRun, RecordOf } from "../kind.ts";
import { findRun } from "../records.ts";
import type { Carry, Prompt } from "./shapes.ts";

const TERMS = ["runtime", "environment", "resources", "network", "env", "setup", "services"];
const MAX_NAMED_EDITS = 50;

export interface Conversation {
  sandbox: SandboxRecord;
  /** The request, with the conversation's session and whichever of its limits the request leaves open. */
  spec: PromptSpec;
}

export function findConversation({ store, turns }: Context, spec: PromptSpec): Conversation {
  const earlier = findRun(store, spec.continues ?? "") as RecordOf<Prompt>;
  const sandbox =
    earlier.kind === "prompt" ? store.sandboxes.get(spec.sandboxId ?? earlier.state?.sandboxId ?? "") : undefined;
  const executions = store.executions.where("sandboxId", sandbox?.id ?? "");
  const sessionId = spec.sessionId ?? executions.findLast(({ runId }) => runId === earlier.id)?.sessionId;
  const session = store.sessions.get(`${sandbox?.id}/${sessionId}`);
  if (!sandbox || !session) {
    throw new TangleError("NOT_FOUND", `The conversation of run ${earlier.id} cannot be continued`, {
      cause:
        earlier.status === "running" ? "it is still going on" : "its sandbox was deleted, or its agent never began",
      nextStep: "Leave out --continue to start a new one.",
    });
  }
  turns.refuseIfBusy(session);
  const { budget, timeoutMs, verify } = earlier.spec;
  // A check from the project's file follows that file, and never replaces what was typed for the conversation.
  const isTyped = verify === null || (sandbox.check && !sandbox.check.onlyIfChanged);
  const { command, onlyIfChanged, ...options } = spec.verify ?? {};
  const asked = onlyIfChanged && isTyped ? (verify === null ? null : options) : spec.verify;
  const retries = asked?.retries ?? verify?.retries;
  const terms = retries && asked !== null && sandbox.check ? { ...asked, retries } : asked;
  return { sandbox, spec: { budget, timeoutMs, ...spec, sessionId, verify: terms } };
}

/** The last result that the user's files hold. What they have since taken out of it stays out. */
async function resultHeld(store: Store, sandbox: SandboxRecord, now: Snapshot): Promise<string | undefined> {
  const { id, applied, template } = sandbox;
  const git = { gitDir: now.store };
  const { base, store: gitDir } = template.snapshot;
  const head = tryRead(() => readFileSync(join(gitDirOf(now.layers.at(-1) ?? ""), "HEAD"), "utf8").trim());
  async function isCheckedOut({ branch }: ChangesRecord): Promise<boolean> {
    if (!branch || !now.origin) return false;
    // Its commit is no ancestor once the user has amended or rebased it.
    return (
      head === `ref: refs/heads/${branch.name}` ||
      (await tryGit(git, ["merge-base", "--is-ancestor", branch.commit, now.origin.commit])) !== undefined
    );
  }
  let held: string | undefined;
  for (const saved of store.changes.where("sandboxId", id)) if (await isCheckedOut(saved)) held = saved.changes.result;
  held ??= applied;
  if (!held) return undefined;
  const edited = new Set((await diffTrees(git, base, now.base)).map(({ path }) => path));
  return (await diffTrees({ gitDir }, base, held)).some(({ path }) => edited.has(path)) ? held : undefined;
}

/** Whether the user's files are those that the sandbox began with, or that they took from it. */
async function hasNothingNew({ template, applied }: SandboxRecord, plan: TemplatePlan): Promise<boolean> {
  const [then, now] = [template.snapshot, plan.snapshot];
  const facts = (one: TemplatePlan): unknown => [
    pick({ ...one }, TERMS),
    pick({ ...one.snapshot }, ["origin", "dependencyLayer", "included"]),
  ];
  if (!Bun.deepEquals(facts(template), facts(plan))) return false;
  const trees = await Promise.all([then.base, applied ?? then.base].map((id) => treeOf({ gitDir: then.store }, id)));
  return trees.includes(await treeOf({ gitDir: now.store }, now.base));
}

const recapOf = (store: Store, sandbox: SandboxRecord): string =>
  turnsIn(store, sandbox)
    .map(({ title, answer }) => `The user asked: ${title}\nYou answered: ${answer}`)
    .join("\n\n");

/** What the run's record starts as: in the conversation's own sandbox if the user has changed nothing. */
export async function planContinuation(
  context: Context,
  { sandbox, spec }: Conversation,
  source: CreateSandbox | undefined,
  progress: Progress,
): Promise<Partial<RecordOf<Prompt>>> {
  const inPlace = { spec, template: undefined, state: { sandboxId: sandbox.id } };
  if (!source) return inPlace;
  const { template: old, backend, secretNames } = sandbox;
  const { policy, ...network } = old.network;
  const request = {
    ...{ ...pick({ ...old }, TERMS), network: policy ? undefined : network, backend, secretNames },
    ...{ egressPolicy: source.network ? undefined : policy, ...source },
    ...{ env: { ...old.env, ...source.env }, resources: { ...old.resources, ...source.resources } },
  } as CreateSandbox;
  const template = { ...(await planTemplate(context, request, progress)), secrets: old.secrets };
  if (await hasNothingNew(sandbox, template)) return inPlace;
  if (isMidTurn(context.store, sandbox.id))
    throw new TangleError("IN_PROGRESS", `An agent is still at work in ${sandbox.name}`);

  const now = template.snapshot;
  const git = { gitDir: now.store };
  const changes = await captureSandbox(context, sandbox);
  const bring = (applied?: string): Promise<void> =>
    storePack(git, packForApply(old.snapshot, { ...changes, applied }));
  await bring();
  const held = await resultHeld(context.store, sandbox, now);
  if (held) await bring(held);
  const sides = { ours: now.base, ancestor: held ?? changes.base, theirs: changes.result };
  const { commit, conflicts } = await mergeCommits(now, sides, "Merge the agent's work", USER_AND_AGENT);
  if (conflicts.length > 0 && !spec.resolve) {
    throw new TangleError("MERGE_CONFLICT", `Your changes conflict with the agent's in ${namePaths(conflicts)}`, {
      nextStep: "Nothing was changed or spent. Add --resolve to have the agent settle the conflict first.",
      details: { files: conflicts },
    });
  }
  const edited = (await diffTrees(git, sides.ancestor, now.base)).slice(0, MAX_NAMED_EDITS).map(({ path }) => path);
  const recap = [old.runtime, template.runtime].includes("host") ? recapOf(context.store, sandbox) : undefined;
  const carry = {
    from: sandbox.id,
    changesId: changes.id,
    commit,
    edited,
    conflicts,
    recap,
    applied: held === sandbox.applied ? held : undefined,
  };
  return { spec, template, sandboxFields: sandboxFieldsOf(request, template), state: { carry } };
}

/** Brings the work and the conversation into the run's new sandbox. After a kill it can be done again. */
export async function carryInto(run: ActiveRun<Prompt>, sandbox: SandboxRecord, carry: Carry): Promise<void> {
  const { context, record } = run;
  const { store, pool, caller, signal } = context;
  const from = findSandbox(context, carry.from);
  const { changes } = findChanges(context, carry.changesId);
  const session = store.sessions.get(`${from.id}/${record.spec.sessionId}`) as SessionRecord;
  const { template } = sandbox;
  const { base, start = base } = template.snapshot;
  await run.progress.step(`Merging in your changes${carry.edited.length > 0 ? ` to ${namePaths(carry.edited)}` : ""}`);
  await pool.use(sandbox, caller, async (guest) => {
    await restoreWorkspace(guest, sandbox, { commit: carry.commit, head: start }, signal);
    await pool.use(from, caller, (earlier) =>
      earlier.ask({ op: "pack-home", path: sessionFolder(session.sessionId) }, signal, (stream) =>
        guest.feed({ op: "unpack", into: "home" }, stream.bytes(), signal),
      ),
    );
    const rerun = await planRerun(template, carry.commit);
    const failure =
      rerun && (await rerunSetup(guest, new Script(rerun.command, run.progress.output), rerun, template, signal));
    if (failure) run.warn(failure.message);
  });
  const paths = changes.files.flatMap(({ path, oldPath }) => (oldPath ? [path, oldPath] : path));
  const inherited = {
    lineage: from.inherited?.lineage ?? from.id,
    turns: turnsIn(store, from).map((turn) => ({ ...turn, isEarlier: true })),
    hadConflicts: carry.conflicts.length > 0,
    builtOn: carry.applied
      ? { sandboxId: from.id, runId: record.spec.continues ?? "", applied: carry.applied }
      : undefined,
    paths: [...new Set([...(from.inherited?.paths ?? []), ...paths])],
  };
  store.transaction(() => {
    const nativeId = carry.recap ? undefined : session.nativeId;
    store.sessions.put({ ...session, nativeId, id: `${sandbox.id}/${session.sessionId}`, sandboxId: sandbox.id });
    store.sandboxes.update(sandbox.id, { inherited, check: from.check });
    // The new sandbox has that work now, so `prune` need not keep the old one for it.
    store.changes.update(changes.id, { taken: true });
  });
  if (carry.recap)
    run.warn("On the host runtime the workspace has moved, so the agent gets a summary of the earlier turns");
  if (carry.conflicts.length > 0) run.warn(`The agent is to settle the conflict in ${namePaths(carry.conflicts)}`);
  if (changes.notes?.length)
    run.warn(`Work that the diff left out stays in ${from.id}: see tangle sandbox diff ${from.id} --stat`);
  await pool.stopIfIdle(from.id);
}

/** What the agent is told after the user's own words. */
export function carryNotice({ edited, conflicts, recap }: Carry): string {
  const list = (paths: string[]): string => paths.map((path) => JSON.stringify(path)).join(", ");
  return [
    "The workspace now holds the user's present files, with your earlier work merged in.",
    edited.length > 0 && `Read these again before you edit them, as the user changed them: ${list(edited)}.`,
    conflicts.length > 0 &&
      `First settle the conflicts in ${list(conflicts)}, keeping what both sides meant, and remove the markers. A file with no markers is as you left it, and git has the user's.`,
    recap && `The conversation so far:\n\n${recap}`,
  ]
    .filter(Boolean)
    .join(" ");
}

export async function unsettledConflict({ snapshot }: TemplatePlan, result: string): Promise<TangleError | undefined> {
  const files = await markedFiles({ gitDir: snapshot.store }, result);
  if (files.length === 0) return undefined;
  return new TangleError("MERGE_CONFLICT", `The agent left conflict markers in ${namePaths(files)}`, {
    fix: 'tangle agent prompt --continue "Settle the conflict"',
    details: { files },
  });
}
