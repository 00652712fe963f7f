import type { Changes } from "../contract/changes.ts";
import { TangleError } from "../contract/errors.ts";
import type { Client } from "./client.ts";
import { streamInterrupted } from "./events.ts";
import { locateSandbox } from "./sandboxes.ts";

const changesPath = ({ id }: Pick<Changes, "id">): string => `/v1/changes/${encodeURIComponent(id)}`;

async function download(
  client: Client,
  changes: Pick<Changes, "id">,
  form: "patch" | "pack",
  from?: string,
): Promise<ReadableStream<Uint8Array>> {
  return (
    (await client.send("GET", `${changesPath(changes)}/${form}`, { query: { from } })).body ?? new Blob([]).stream()
  );
}

export async function captureChanges(client: Client, box: string): Promise<Changes> {
  return client.json("POST", `${await locateSandbox(client, box)}/changes`);
}

export const getChanges = (client: Client, id: string): Promise<Changes> => client.json("GET", changesPath({ id }));

/** Against the source, or against the earlier changes with the id `from`. */
export async function* readPatch(
  client: Client,
  changes: Pick<Changes, "id">,
  from?: string,
): AsyncGenerator<Uint8Array> {
  const patch = await download(client, changes, "patch", from);
  try {
    yield* patch;
  } catch {
    throw streamInterrupted("the patch ended", { nextStep: "What was printed is incomplete; try again." });
  }
}

async function targetOf({ target, signal }: Client, changes: Changes, to: string | undefined): Promise<string> {
  if (target.kind === "local") return to ?? changes.sourcePath ?? process.cwd();
  return (await import("./apply/remote-target.ts")).targetOfRemoteChanges(target, changes, to, signal);
}

/** Applies exactly `changes` to the working tree of `to`, which by default is where the sandbox came from. */
export async function applyChanges(
  client: Client,
  changes: Changes,
  to?: string,
): Promise<{ target: string; files: string[] }> {
  const target = await targetOf(client, changes, to);
  // With no files there may still be an earlier result to take back.
  if (changes.files.length === 0 && !changes.applied) return { target, files: [] };
  const { applyToWorkingTree } = await import("./apply/apply.ts");
  const { files } = await applyToWorkingTree({ changes, target, pack: await download(client, changes, "pack") });
  // The files are in place, so this is recorded even after a Ctrl-C.
  await client.send("POST", `${changesPath(changes)}/applied`, { signal: undefined });
  return { target, files };
}

export async function branchChanges(
  client: Client,
  changes: Changes,
  branch: string,
  to?: string,
): Promise<{ target: string; commit: string; commits: number; notes: string[] }> {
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
  const { applyToBranch } = await import("./apply/apply.ts");
  const made = await applyToBranch({ changes, target, branch, pack: await download(client, changes, "pack") });
  await client.send("POST", `${changesPath(changes)}/applied`, { query: { branch: "true" }, signal: undefined });
  return { target, ...made };
}
