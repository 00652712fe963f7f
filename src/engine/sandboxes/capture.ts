import * as v from "valibot";
import type { Changes } from "../../api/changes.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { Captured } from "../../channel/capture.ts";
import type { WorkspaceBase } from "../../channel/protocol.ts";
import { basePack, packFor, receiveChanges } from "../../workspace/changes/store.ts";
import { childOf } from "../../workspace/tree/paths.ts";
import type { Context } from "../engine.ts";
import { refuseSecretsIn } from "../secrets/in-diff.ts";
import type { ChangesRecord, SandboxRecord } from "../store/store.ts";
import { turnsIn } from "./about.ts";
import type { Guest } from "./guest.ts";
import { leftOutNotes } from "./left-out-notes.ts";

type Received = Omit<Changes, "id"> & { head: string };

/** What a guest compares its workspace with. */
export function workspaceBaseOf({
  template,
  profileFiles = [],
}: Pick<SandboxRecord, "template" | "profileFiles">): WorkspaceBase {
  const { snapshot, dependencies } = template;
  const { base, start, absent, workdir = "" } = snapshot;
  const excluded = [
    ...snapshot.excluded,
    ...dependencies.excluded,
    ...profileFiles.map((path) => childOf(workdir, path)),
  ];
  return { base, start, absent, excluded };
}

interface Restoring {
  commit: string;
  /** What `commit` adds to this is left uncommitted. */
  head?: string;
  /** Ignored paths to remove first. */
  remove?: string[];
}

/** Sets a workspace's files to a commit of its snapshot's store. */
export function restoreWorkspace(
  guest: Guest,
  sandbox: Pick<SandboxRecord, "template" | "profileFiles">,
  restoring: Restoring,
  signal: AbortSignal,
): Promise<void> {
  const pack = packFor(sandbox.template.snapshot, restoring.commit);
  return guest.feed({ op: "restore", ...workspaceBaseOf(sandbox), ...restoring }, pack, signal);
}

/** Brings the workspace's present state into the engine's own store, where it no longer depends on the sandbox. */
export async function readWorkspace(
  { store, signal }: Pick<Context, "store" | "signal">,
  record: SandboxRecord,
  guest: Guest,
  known?: ChangesRecord,
  inOutline = false,
): Promise<Received> {
  const { snapshot, dependencies } = record.template;
  const current = store.sandboxes.get(record.id) ?? record;
  const { overflowBytes } = current;
  const watched = { ...snapshot.included, ...dependencies.unignored };
  const request = {
    ...workspaceBaseOf(current),
    given: snapshot.given,
    known: known?.changes.result,
    watched,
    overflowBytes,
  };
  const attempt = (): Promise<Received | undefined> =>
    guest.ask({ op: "capture", ...request }, signal, async (stream) => {
      const captured = v.parse(Captured, await stream.message());
      if ("needsBase" in captured) return undefined;
      const notes = leftOutNotes(captured.leftOut, record.id);
      const isClearedUp = captured.leftOut.overflow.length === 0 && captured.leftOut.commits.length === 0;
      if (overflowBytes && isClearedUp) store.sandboxes.update(record.id, { overflowBytes: undefined });
      const isKnown =
        known?.changes.result === captured.result && known.head === captured.head && (inOutline || !known.isOutline);
      const changes = isKnown
        ? known.changes
        : await receiveChanges(snapshot, { ...captured, pack: stream.bytes() }, inOutline, (git) =>
            refuseSecretsIn(git, snapshot.base, captured.result, guest.secrets),
          );
      const untracked = captured.untracked.length > 0 ? captured.untracked : undefined;
      const discarded = changes.discarded?.filter((path) => !untracked?.includes(path));
      return {
        ...changes,
        notes,
        untracked,
        discarded: discarded?.length ? discarded : undefined,
        head: captured.head,
      };
    });
  let received = await attempt();
  if (!received) {
    await guest.feed({ op: "receive-pack" }, basePack(snapshot), signal);
    received = await attempt();
  }
  if (!received) throw new TangleError("INVALID_STATE", `The changes in ${record.name} could not be read`);
  return received;
}

export async function captureChanges(
  context: Pick<Context, "store" | "signal">,
  record: SandboxRecord,
  guest: Guest,
): Promise<Changes> {
  const { store } = context;
  const { snapshot } = record.template;
  const last = store.changes.latest("sandboxId", record.id);
  const { head, midTurn, ...received } = await readWorkspace(context, record, guest, last);
  const current = store.sandboxes.get(record.id) ?? record;
  const changes = { ...received, id: newId("chg"), applied: current.applied };
  store.changes.put({ id: changes.id, sandboxId: record.id, snapshot, changes, head, turns: turnsIn(store, current) });
  return changes;
}
