// `tangle verify`: a receipt's check again, on the user's files as they are now.

import type { Receipt, Recheck, Verification } from "../../api/verification.ts";
import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import type { Progress } from "../../drivers/driver.ts";
import { editedCommit } from "../../workspace/changes/edit.ts";
import { identifyDiff } from "../../workspace/changes/identify.ts";
import { mergeCommits } from "../../workspace/changes/merge.ts";
import { packForApply } from "../../workspace/changes/store.ts";
import { storePack } from "../../workspace/git/objects.ts";
import { treeOf } from "../../workspace/git/repository.ts";
import type { Snapshot } from "../../workspace/snapshot/snapshot-types.ts";
import { namePaths } from "../../workspace/tree/paths.ts";
import type { HomeContext } from "../engine.ts";
import { completeTemplate, planTemplate } from "../sandboxes/create.ts";
import { findChanges } from "../store/changes.ts";
import type { ChangesRecord } from "../store/store.ts";
import type { Commits } from "./check.ts";
import { verifyChanges } from "./verify.ts";

type Earlier = NonNullable<Recheck["earlier"]>;

async function mergedWork(now: Snapshot, { snapshot, changes }: ChangesRecord, isApplied = false): Promise<Commits> {
  if (snapshot.store !== now.store) await storePack({ gitDir: now.store }, packForApply(snapshot, changes));
  const sides = { ours: now.base, ancestor: changes.base, theirs: changes.result };
  // Where the files have the work already, the baseline is what they would be without it.
  const undone = await mergeCommits(now, { ...sides, ancestor: changes.result, theirs: changes.base }, "Undo the work");
  const asItIs = { base: undone.conflicts.length > 0 ? now.base : undone.commit, result: now.base };
  if (isApplied && (undone.commit !== now.base || undone.conflicts.length > 0)) return asItIs;
  const { commit, conflicts } = await mergeCommits(now, sides, "Merge the agent's work");
  if (conflicts.length === 0) return commit === now.base ? asItIs : { base: now.base, result: commit };
  throw new TangleError("APPLY_CONFLICT", "The work conflicts with your files, so it cannot be checked on them", {
    cause: namePaths(conflicts),
    details: { files: conflicts },
  });
}

async function receiptsWork(now: Snapshot, { source, diff }: Receipt, earlier: Earlier): Promise<Commits> {
  const git = { gitDir: now.store };
  await storePack(git, new Blob([Buffer.from(earlier.pack, "base64")]).stream(), ["--strict"]);
  const edits = new Map(earlier.files.map(({ path, version }) => [path, version]));
  const changedPaths = [...edits.keys()];
  const work = { base: await editedCommit(now, now.base, edits, "Take the work out"), result: now.base };
  if ((await identifyDiff(now, work)).sha256 === diff.sha256 || (await treeOf(git, now.base)) === diff.tree)
    return work;
  const here = changedPaths.length > 0 ? `${namePaths(changedPaths)} differ from it` : "no file differs from it";
  throw new TangleError("DIFF_MISMATCH", "These files do not hold the diff that the receipt is for", {
    cause: `it changed ${plural(diff.files, "file")} of commit ${source.commit?.slice(0, 12)}, and here ${here}`,
    nextStep: "Check out that commit with the work applied, and nothing else.",
    details: { files: changedPaths },
  });
}

export async function recheck(context: HomeContext, request: Recheck, progress: Progress): Promise<Verification> {
  const { receipt, sandbox, changesId, earlier } = request;
  if (Boolean(changesId) === Boolean(earlier))
    throw new TangleError("VALIDATION_ERROR", "Give either changesId or earlier");
  // A receipt leaves out the run's variables, which may be secret.
  const { sandboxId = "", runId = "" } = changesId ? findChanges(context, changesId) : {};
  const { template: original } = context.store.sandboxes.get(sandboxId) ?? context.store.runs.get(runId) ?? {};
  const plan = await planTemplate(context, { ...sandbox, env: { ...original?.env, ...sandbox.env } }, progress);
  const now = plan.snapshot;
  const work = await (earlier
    ? receiptsWork(now, receipt, earlier)
    : mergedWork(now, findChanges(context, changesId ?? ""), request.isApplied));
  const template = await completeTemplate(context, { ...plan, secrets: original?.secrets }, progress);
  await progress.step(`Checking: ${receipt.check.command}`);
  const check = { ...receipt.check, allowEmpty: receipt.check.allowEmpty || receipt.diff.files > 0 };
  const show = (text: string): void => void Promise.try(() => progress.output(text)).catch(() => {});
  return verifyChanges(context, template, work, check, { show });
}
