// Trying cases in sandboxes. A case is sound if its hidden tests fail on its base and pass with its fix.

import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Changes } from "../../../../api/changes.ts";
import type { Finding, Flaw } from "../../../../api/graph/findings.ts";
import type { Verification } from "../../../../api/prompt.ts";
import type { ProgressEvent, Sandbox } from "../../../../api/sandbox.ts";
import { TangleError } from "../../../../base/errors.ts";
import { tangleHome } from "../../../../base/local-engine.ts";
import { call } from "../../../../client/call.ts";
import { captureChanges } from "../../../../client/changes.ts";
import { type Client, withSignal } from "../../../../client/client.ts";
import { execCommand } from "../../../../client/exec.ts";
import { createSandbox, deleteSandbox, listSandboxes } from "../../../../client/sandboxes.ts";
import { type Case, type Machine, sandboxFor } from "../../../../graph/measurement.ts";
import { lockFolder } from "../../../../workspace/apply/lock.ts";
import { checkWithHiddenTests } from "../../../../workspace/protect/hidden-tests.ts";
import { type Dataset, FILES, readCases, SPLITS } from "./read.ts";

export interface CaseRunner {
  client: Client;
  /** Starts the name of each of its sandboxes. */
  id: string;
  machine: Machine;
  onProgress?(event: ProgressEvent): void;
}

export const setUpCase = ({ client, id, machine, onProgress }: CaseRunner, tried: Case): Promise<Sandbox> =>
  createSandbox(client, { name: `${id}-${tried.digest}`, ...sandboxFor(tried, machine) }, onProgress);

/** Works after Ctrl-C. What it cannot remove, the next command on this dataset does. */
export const discard = ({ client }: CaseRunner, { id }: Sandbox): Promise<void> =>
  deleteSandbox(withSignal(client, undefined), id).catch(() => {});

/** Keeps other commands off the dataset, and removes the sandboxes that a killed one left. */
export async function takeOver(runner: CaseRunner): Promise<Disposable> {
  const sandboxes = (): Promise<Sandbox[]> => listSandboxes(runner.client);
  // This starts the engine, which makes the home.
  await sandboxes();
  const folder = join(tangleHome(), "datasets", "locks", runner.id);
  mkdirSync(folder, { recursive: true });
  const busy = new AbortController();
  const lock = await lockFolder(folder, () => busy.abort(), busy.signal).catch((thrown) => {
    const advice = { nextStep: "Wait for it to end, or stop it there with Ctrl-C." };
    throw busy.signal.aborted ? new TangleError("IN_PROGRESS", "Another command has this dataset", advice) : thrown;
  });
  for (const sandbox of await sandboxes()) if (sandbox.name.startsWith(`${runner.id}-`)) await discard(runner, sandbox);
  return lock;
}

export const grade = async (client: Client, graded: Case, { id, files }: Changes): Promise<Verification> =>
  call(client, "POST /v1/changes/{id}/verify", { params: { id }, body: await checkWithHiddenTests(graded, files) });

const CHECKS_AT_ONCE = 4;

const ending = (output: string): string => output.trim().split("\n").slice(-15).join("\n");

async function tryFix({ client }: CaseRunner, checked: Case, box: string, patch: string): Promise<Flaw | undefined> {
  if ((await grade(client, checked, await captureChanges(client, box))).passed)
    return { reason: "its tests pass without the fix" };
  const said: Uint8Array[] = [];
  const streams = {
    stdin: Bun.file(patch).stream(),
    onOutput: (_: string, bytes: Uint8Array) => void said.push(bytes),
  };
  if ((await execCommand(client, box, { command: "git apply --whitespace=nowarn" }, streams)) !== 0)
    return { reason: "its fix does not apply", output: ending(Buffer.concat(said).toString()) };
  const { passed, exitCode, output } = await grade(client, checked, await captureChanges(client, box));
  if (passed) return undefined;
  return { reason: `its tests ${exitCode === null ? "time out" : "fail"} with the fix`, output: ending(output) };
}

/** What is wrong with the case, if anything. A fault of the machine's is thrown instead. */
export async function findFlaw(runner: CaseRunner, checked: Case): Promise<Flaw | undefined> {
  const patch = join(checked.folder, FILES.fix);
  if (!existsSync(patch)) return { reason: `it has no ${FILES.fix}` };
  try {
    const sandbox = await setUpCase(runner, checked);
    return await tryFix(runner, checked, sandbox.id, patch).finally(() => discard(runner, sandbox));
  } catch (thrown) {
    const { code, summary } = TangleError.from(thrown);
    if (code !== "SETUP_FAILED") throw thrown;
    return { reason: "its set-up fails", output: summary };
  }
}

export async function* checkDataset(runner: CaseRunner, dataset: Dataset): AsyncGenerator<Finding> {
  for (const split of SPLITS) {
    const cases = await readCases(dataset, split);
    while (cases.length > 0) {
      const checks = cases.splice(0, CHECKS_AT_ONCE).map(async (checked): Promise<Finding> => {
        const flaw = await findFlaw(runner, checked);
        // A failing test's output would show a sealed case.
        return { id: checked.id, split, flaw: flaw && split === "test" ? { reason: flaw.reason } : flaw };
      });
      // If one throws, the others still get to remove their sandboxes.
      await Promise.allSettled(checks);
      yield* await Promise.all(checks);
    }
  }
}
