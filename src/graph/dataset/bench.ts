// The sandboxes that cases are set up in, and grading what was made of one.
import { join } from "node:path";
import type { Changes } from "../../api/changes.ts";
import type { Verification } from "../../api/prompt.ts";
import type { CreateSandboxInput, ProgressEvent, Sandbox } from "../../api/sandbox.ts";
import { type Client, withSignal } from "../../client/client.ts";
import { verifyChanges } from "../../client/driving.ts";
import { createSandbox, deleteSandbox, listSandboxes } from "../../client/sandboxes.ts";
import { packTree } from "../../workspace/tree/archive.ts";
import { isTestFile } from "../../workspace/tree/test-files.ts";
import { type Case, FILES } from "./read.ts";

export interface Bench {
  client: Client;
  /** Starts the name of each of its sandboxes. Whoever uses it holds the journal of this id. */
  id: string;
  machine: Pick<CreateSandboxInput, "runtime" | "environment" | "resources">;
  onProgress?(event: ProgressEvent): void;
}

/** The case's base, set up, with no network but the model. */
export function setUpCase({ client, id, machine, onProgress }: Bench, { origin, digest }: Case): Promise<Sandbox> {
  return createSandbox(
    client,
    { name: `${id}-${digest}`, ...origin, ...machine, network: { mode: "none" } },
    onProgress,
  );
}

/** Works after Ctrl-C. What it cannot remove, the next `clearBench` does. */
export const discard = ({ client }: Bench, { id }: Sandbox): Promise<void> =>
  deleteSandbox(withSignal(client, undefined), id).catch(() => {});

/** Removes its sandboxes, those of a killed command too. */
export async function clearBench(bench: Bench): Promise<void> {
  for (const sandbox of await listSandboxes(withSignal(bench.client, undefined)))
    if (sandbox.name.startsWith(`${bench.id}-`)) await discard(bench, sandbox);
}

/** In a new sandbox, with the hidden tests. Tests that the changes add are left out, as one could end the run early. */
export async function grade(client: Client, graded: Case, changes: Changes): Promise<Verification> {
  const { grade: command, timeoutMs, hiddenPaths, folder } = graded;
  const ownTests = changes.files.map(({ path }) => path).filter(isTestFile);
  const protect = [...hiddenPaths, ...ownTests].map((path) => `./${path}`);
  const tar = Buffer.concat(await Array.fromAsync(packTree(join(folder, FILES.hidden))));
  const overlay = tar.toString("base64");
  return verifyChanges(client, changes.id, { command, timeoutMs, protect, protectDefaults: true, overlay });
}
