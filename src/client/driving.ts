// Journals, model calls, forks and merges: what an orchestrator needs besides turns.
import type { Verification, VerifyChanges } from "../api/prompt.ts";
import type { Sandbox } from "../api/sandbox.ts";
import type { CallModel, LeaseEvent, Merge, MergeChanges, ModelAnswer, SelectedModel } from "../api/supervisor-api.ts";
import type { Client } from "./client.ts";
import { ACCEPT_EVENTS, readEvents, streamInterrupted } from "./events.ts";
import { sandboxPath } from "./sandboxes.ts";

export interface Journal<Entry> extends Disposable {
  /** Those that were there when it was opened. */
  entries: Entry[];
  /** Works after the client's signal has aborted, so that an interrupted run can record how it ended. */
  append(...entries: Entry[]): Promise<void>;
}

/** Refused while another process has it open. */
export async function openJournal<Entry>(client: Client, id: string): Promise<Journal<Entry>> {
  const path = `/v1/journals/${encodeURIComponent(id)}`;
  const release = new AbortController();
  const { signal } = release;
  const events = readEvents<LeaseEvent<Entry>>(
    await client.send("POST", `${path}/lease`, { headers: ACCEPT_EVENTS, signal }),
  );
  const first = await events.next();
  if (first.done) throw streamInterrupted("the run was read", { nextStep: "Try again." });
  // Keeps reading the heartbeats.
  events.next();
  const { lease, entries } = first.value.data;
  return {
    entries,
    append: (...added) =>
      client.json("POST", `${path}/entries`, { body: { lease, entries: added }, signal, brisk: true }),
    [Symbol.dispose]: () => release.abort(),
  };
}

export const selectModel = (client: Client, provider: string, model?: string): Promise<SelectedModel | null> =>
  client.json("POST", "/v1/models/select", { body: { provider, model } });
export const callModel = (client: Client, body: CallModel): Promise<ModelAnswer> =>
  client.json("POST", "/v1/models/call", { body });
export const answerToolRequest = (client: Client, id: string, text: string): Promise<unknown> =>
  client.json("POST", `/v1/tool-requests/${id}`, { body: { text } });
export const forkSandbox = (client: Client, box: string, name: string): Promise<Sandbox> =>
  client.json("POST", `${sandboxPath(box)}/forks`, { body: { name } });
export const checkoutChanges = (client: Client, box: string, changesId: string): Promise<unknown> =>
  client.json("POST", `${sandboxPath(box)}/checkout`, { body: { changesId } });
export const mergeChanges = (client: Client, intoId: string, body: MergeChanges): Promise<Merge> =>
  client.json("POST", `/v1/changes/${intoId}/merge`, { body });
export const verifyChanges = (client: Client, changesId: string, body: VerifyChanges): Promise<Verification> =>
  client.json("POST", `/v1/changes/${changesId}/verify`, { body });
/** The files that still hold the markers of a merge. */
export const listConflicts = async (client: Client, changesId: string): Promise<string[]> =>
  (await client.json<{ conflicts: string[] }>("GET", `/v1/changes/${changesId}/conflicts`)).conflicts;
/** The paths that differ from those of the changes with the id `from`. */
export const listChanged = async (client: Client, changesId: string, from: string): Promise<string[]> =>
  (await client.json<{ paths: string[] }>("GET", `/v1/changes/${changesId}/paths`, { query: { from } })).paths;
