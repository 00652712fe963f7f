import { realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { checkError, receiptOf } from "../api/proof.ts";
import { Receipt, type Recheck } from "../api/verification.ts";
import { definedIn } from "../base/fields.ts";
import { validate } from "../base/validate.ts";
import { needing, usageError } from "../cli/flags.ts";
import { status } from "../cli/progress.ts";
import { checkLines } from "../cli/views/check.ts";
import { targetOf } from "../client/changes.ts";
import type { Client } from "../client/client.ts";
import { requireOurEngine } from "../client/hosted/fit.ts";
import { workInClone } from "../client/receipt.ts";
import { readUserJson, resolveUserPath } from "../formats/user-file.ts";
import { namePaths } from "../workspace/tree/paths.ts";
import { clientCommand } from "./shared/command.ts";
import { addDefaults, projectFileAt } from "./shared/defaults.ts";
import { recheck } from "./shared/recheck.ts";
import { changesOf, chooseResult, loadRun, RESULT_FLAG, receiptOfResult } from "./shared/run.ts";
import { checkSourceFlags, SOURCE_FLAGS, sourceRequest } from "./shared/source.ts";
import { CHECK_FLAGS, checkTerms } from "./shared/verify.ts";

/** `sandbox` holds the terms that the flags may replace. */
type Work = Omit<Recheck, "sandbox"> & {
  folder: string;
  sandbox: Receipt["sandbox"];
  runId?: string;
  included?: string[];
};

const isReceiptFile = (typed: string): boolean =>
  /\/|\.json$/.test(typed) || Boolean(statSync(typed, { throwIfNoEntry: false })?.isFile());

/** The file may also be the JSON of `agent prompt`, which holds a receipt. */
async function workOfReceipt(file: string): Promise<Work> {
  const document = (await readUserJson(file)) as { receipt?: unknown } | null;
  const receipt = validate(Receipt, document?.receipt ?? document, "FILE_INVALID", `${file} is not a receipt`);
  // The file may keep the check off the network. It may not choose the runtime, or open a host.
  const { setup, services, network } = receipt.sandbox;
  const isLimited = network && (network.mode === "none" || network.allowHosts.length > 0);
  const sandbox: Work["sandbox"] = {
    setup,
    services,
    network: isLimited ? { mode: "none", allowHosts: [] } : undefined,
  };
  return { receipt, sandbox, ...(await workInClone(receipt, realpathSync(resolveUserPath(file)))) };
}

async function workOfRun(
  client: Client,
  typed: string | undefined,
  name: string | undefined,
  json: boolean,
): Promise<Work> {
  const run = await loadRun(client, typed);
  const result = chooseResult(run, name, "verify", json);
  const receipt = receiptOfResult(run, result);
  if (result.partId) status.info("Checking the part that you applied");
  const changes = await changesOf(client, run.id, { ...result, changesId: result.partId ?? result.changesId });
  const folder = await targetOf(client, changes, undefined);
  return {
    receipt,
    sandbox: receipt.sandbox,
    changesId: changes.id,
    isApplied: changes.applied === changes.result,
    folder,
    runId: run.id,
    included: changes.included,
  };
}

export default clientCommand({
  details: [
    "For a run, it merges the work with your files as they are now, in a sandbox, and runs the run's check on that. Nothing is written to your files, and no agent runs.",
    "For a receipt's file, this clone has to hold the work: the receipt's commit, with the same diff on top. The file gives the check, its set-up and whether the network was limited, and never the runtime.",
  ],
  args: {
    runOrReceipt: { description: "A run, or a receipt's file. Unset: this folder's latest run", optional: true },
  },
  flags: { result: RESULT_FLAG, ...CHECK_FLAGS, ...needing(undefined, SOURCE_FLAGS) },
  examples: ["tangle verify", "tangle verify nightly --result fix-login/codex", "tangle verify receipt.json"],
  defaults: (flags, given) => addDefaults(flags, given, { only: ["env", "include"] }),
  check: ({ flags }) => checkSourceFlags(flags),
  async run({ args: { runOrReceipt: typedName }, flags, typed, client, globals, style }) {
    await requireOurEngine(client, "`tangle verify`");
    const file = typedName !== undefined && isReceiptFile(typedName) ? typedName : undefined;
    if (file && flags.result) throw usageError("--result cannot be used with a receipt's file");
    const { folder, runId, receipt, included, ...work } = await (file
      ? workOfReceipt(file)
      : workOfRun(client, typedName, flags.result, globals.json));
    const check = { ...receipt.check, ...checkTerms(flags, typed) };
    const usual = (await projectFileAt(folder))?.settings.find(({ key }) => key === "verify");
    if (usual && usual.values[0] !== check.command)
      status.warn(`This repeats the run's check, and ${usual.place} has another`);
    if (included && flags.include.length === 0)
      status.warn(`The run had ${namePaths(included)}. Add --include if the check needs that`);
    const sandbox = {
      ...work.sandbox,
      ...definedIn(sourceRequest({ ...flags, from: join(folder, receipt.source.workdir ?? "") })),
    } as Recheck["sandbox"];
    const verification = await recheck(client, { ...work, sandbox, receipt: { ...receipt, check } });
    const { agent, model, totalTokens, costUsd } = receipt;
    const renewed = receiptOf(verification, { agent, model, totalTokens, costUsd });
    const failure = verification.passed ? undefined : checkError(verification);
    const outcome = { ok: !failure, success: !failure, errorCode: failure?.code, error: failure?.summary };
    return {
      data: { ...outcome, runId, verification, receipt: renewed },
      text: checkLines(verification, style),
      failure,
    };
  },
});
