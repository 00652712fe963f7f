import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import type { About } from "../api/about.ts";
import type { Changes } from "../api/changes.ts";
import { TangleError } from "../base/errors.ts";
import type { Undone } from "../workspace/apply/undo.ts";
import type { Applied, WorkingTreeRequest } from "../workspace/apply/working-tree.ts";
import type { AppliedBranch } from "../workspace/branch/branch.ts";
import { namePaths } from "../workspace/tree/paths.ts";
import { call, callRaw } from "./call.ts";
import { type Client, createClient } from "./client.ts";
import { streamInterrupted } from "./events.ts";
import { locateSandbox } from "./sandboxes.ts";
import { chooseTarget } from "./target.ts";

const bytesOf = ({ body }: Response): ReadableStream<Uint8Array> => body ?? new Blob([]).stream();

const downloadPack = (client: Client, { id }: Changes, applied?: string): Promise<ReadableStream<Uint8Array>> =>
  callRaw(client, "GET /v1/changes/{id}/pack", { params: { id }, query: { applied } }).then(bytesOf);

/** The files are in place by now, so this is recorded even after a Ctrl-C. */
const markApplied = (client: Client, { id }: Changes, branch?: { name: string; commit: string }): Promise<unknown> =>
  call(client, "POST /v1/changes/{id}/applied", {
    params: { id },
    query: { branch: Boolean(branch), ...branch },
    signal: undefined,
  });

export const aboutChanges = (client: Client, { id }: Changes): Promise<About> =>
  call(client, "GET /v1/changes/{id}/about", { params: { id } });

export async function captureChanges(client: Client, box: string): Promise<Changes> {
  return call(client, "POST /v1/sandboxes/{id}/changes", { params: await locateSandbox(client, box) });
}

/** Against the source, or against the earlier changes with the id `from`. */
export async function* readPatch(client: Client, { id }: { id: string }, from?: string): AsyncGenerator<Uint8Array> {
  const patch = bytesOf(await callRaw(client, "GET /v1/changes/{id}/patch", { params: { id }, query: { from } }));
  try {
    yield* patch;
  } catch {
    throw streamInterrupted("the patch ended", { nextStep: "What was printed is incomplete; try again." });
  }
}

export async function targetOf({ target, signal }: Client, changes: Changes, to: string | undefined): Promise<string> {
  // The changes' paths start at the repository's top, though the user knows the work by its package.
  const [given, ending] = [to && resolve(to), `/${changes.workdir}`];
  if (changes.workdir && given?.endsWith(ending) && !existsSync(join(given, ".git")))
    return given.slice(0, -ending.length);
  if (target.kind === "local") return to ?? changes.sourcePath ?? process.cwd();
  return (await import("./remote-changes.ts")).targetOfRemoteChanges(target, changes, to, signal);
}

export interface ApplyOptions extends Pick<WorkingTreeRequest, "force" | "withRejected" | "only" | "onWait"> {
  /** The folder to apply to, in place of the one that the sandbox came from. */
  to?: string;
}

const baseUrlOf = ({ target }: Client): string | undefined => (target.kind === "remote" ? target.baseUrl : undefined);

/** The changes as the engine sees them now, unless they cannot be applied whole, or an agent may still be writing them. */
async function finishedChanges(client: Client, { id }: Changes, force = false): Promise<Changes> {
  const query = { for: force ? undefined : "apply" };
  const changes = await call(client, "GET /v1/changes/{id}", { params: { id }, query });
  if (!force && changes.removedSubmodules) {
    const files = changes.removedSubmodules;
    throw new TangleError(
      "APPLY_REFUSED",
      `Nothing was applied, because the work moves or removes the submodule ${namePaths(files)}`,
      {
        cause: "changes hold a submodule's files, and not its repository",
        nextStep: "Have the agent put it back, and do that part yourself. --force takes its files as plain ones.",
        details: { reason: "submodule", files },
      },
    );
  }
  if (force || !changes.midTurn) return changes;
  throw new TangleError("APPLY_REFUSED", "Nothing was applied, because an agent is still at work in the sandbox", {
    cause: "its files may be half written",
    nextStep: "Wait for the turn to end and apply again, or pass --force to take them as they are.",
    details: { reason: "turn-running" },
  });
}

/** Applies exactly `changes` to a working tree. */
export async function applyChanges(
  client: Client,
  asked: Changes,
  { to, ...options }: ApplyOptions = {},
): Promise<Applied & { target: string }> {
  const [changes, { applyToWorkingTree }] = await Promise.all([
    finishedChanges(client, asked, options.force),
    import("../workspace/apply/working-tree.ts"),
  ]);
  if (changes.undoneRunId && !options.force) {
    throw new TangleError(
      "APPLY_REFUSED",
      "Nothing was applied, because this builds on earlier work that you have undone",
      {
        nextStep: "Apply that first, and then this again. --force takes this alone, which was never checked so.",
        fix: `tangle apply ${changes.undoneRunId}`,
        details: { reason: "builds-on-undone" },
      },
    );
  }
  if (changes.discarded && !options.force) {
    throw new TangleError(
      "APPLY_REFUSED",
      `Nothing was applied, because it would discard your uncommitted changes to ${namePaths(changes.discarded)}`,
      {
        cause: "the agent deleted them or took them back, as `git checkout`, `git stash` and `git clean` do",
        nextStep: "If you asked for that, pass --force. Otherwise have the agent bring them back.",
        details: { reason: "discards-work", files: changes.discarded },
      },
    );
  }
  const target = await targetOf(client, changes, to);
  const applied = await applyToWorkingTree({
    ...options,
    changes,
    target,
    home: client.target.home,
    baseUrl: baseUrlOf(client),
    signal: client.signal,
    download: (applied) => downloadPack(client, changes, applied),
    // If this cannot be recorded, the engine only keeps more.
    onApplied: () => markApplied(client, changes).catch(() => {}),
  });
  return { target, ...applied };
}

/** Takes back the last apply in `folder`. */
export async function undoApply(
  client: Client,
  folder: string,
  options: Pick<ApplyOptions, "force" | "onWait">,
): Promise<Undone> {
  const { undoLastApply } = await import("../workspace/apply/undo.ts");
  const { home, env } = client.target;
  return undoLastApply({
    ...options,
    folder,
    home,
    signal: client.signal,
    markUnapplied({ baseUrl, changes }) {
      const isSameHost = baseUrl === baseUrlOf(client);
      const owner = isSameHost ? client : createClient(chooseTarget({ local: !baseUrl, baseUrl }, env), client);
      const input = { params: { id: changes.id }, query: { earlier: changes.applied } };
      return call(owner, "DELETE /v1/changes/{id}/applied", input).then(
        () => true,
        () => false,
      );
    },
  });
}

export async function branchChanges(
  client: Client,
  changes: Changes,
  branch: string,
  { to, force, upstream }: ApplyOptions & { upstream?: string },
): Promise<AppliedBranch & { target: string }> {
  await finishedChanges(client, changes, force);
  const target = await targetOf(client, changes, to);
  if (changes.result === changes.base) {
    throw new TangleError("INVALID_STATE", `No branch ${branch} was made`, {
      cause: "what is checked out in the sandbox has no commits and no changes",
      nextStep: changes.notes?.length
        ? "Bring the other work into it, then apply again."
        : "Give the agent a task first.",
      details: { notes: changes.notes },
    });
  }
  const { applyToBranch } = await import("../workspace/branch/branch.ts");
  const [about, pack] = await Promise.all([aboutChanges(client, changes), downloadPack(client, changes)]);
  const made = await applyToBranch({ changes, target, branch, pack, about, upstream, home: client.target.home });
  // What the branch lacks is in the sandbox alone, so `prune` has to keep that.
  if (!made.partial) await markApplied(client, changes, { name: branch, commit: made.commit });
  return { target, ...made };
}

/** The result that this same work last put on a branch. */
export async function resultOnBranch(
  client: Client,
  changes: Changes,
  branch: string,
  to?: string,
): Promise<string | undefined> {
  const [{ BranchRecords }, { findRepository, resolveCommit }] = await Promise.all([
    import("../workspace/branch/record.ts"),
    import("../workspace/git/repository.ts"),
  ]);
  const repository = await findRepository(await targetOf(client, changes, to));
  const tip = repository && (await resolveCommit(repository.git, `refs/heads/${branch}`));
  const record = tip ? new BranchRecords(client.target.home, repository).get(branch, tip) : undefined;
  return record?.base === changes.base && record.lineage === (await aboutChanges(client, changes)).lineage
    ? record.result
    : undefined;
}
