// The sandboxes in which `graph dataset` tries cases.

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import type { Changes } from "../../../../api/changes.ts";
import type { Verification } from "../../../../api/prompt.ts";
import type { ProgressEvent, Sandbox } from "../../../../api/sandbox.ts";
import { TangleError } from "../../../../base/errors.ts";
import { tangleHome } from "../../../../base/local-engine.ts";
import { call } from "../../../../client/call.ts";
import { type Client, withSignal } from "../../../../client/client.ts";
import { createSandbox, deleteSandbox, listSandboxes } from "../../../../client/sandboxes.ts";
import { type Case, type Machine, sandboxFor } from "../../../../graph/measurement.ts";
import { lockFolder } from "../../../../workspace/apply/lock.ts";
import { checkWithHiddenTests } from "../../../../workspace/protect/hidden-tests.ts";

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
