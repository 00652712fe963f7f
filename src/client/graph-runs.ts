import type {
  Checkpoint,
  CommandResult,
  CreateRun,
  FollowEvent,
  HostRun,
  LaneCommand,
  LaneState,
  PrepareLane,
  StoredRun,
  TakeCheckpoint,
} from "../api/graph/run-api.ts";
import { TangleError } from "../base/errors.ts";
import type { Client } from "./client.ts";
import { ACCEPT_EVENTS, readEvents } from "./events.ts";

const RUNS = "/v1/graph-runs";

function runPath(id: string): string {
  if (/^\w+$/.test(id)) return `${RUNS}/${id}`;
  throw new TangleError("NOT_FOUND", `There is no run "${id}"`, { fix: "tangle graph list" });
}

export const createRun = (client: Client, body: CreateRun): Promise<StoredRun> => client.json("POST", RUNS, { body });
export const listRuns = async <Entry>(client: Client): Promise<StoredRun<Entry>[]> =>
  (await client.json<{ runs: StoredRun<Entry>[] }>("GET", RUNS)).runs;
export const getRun = <Entry>(client: Client, id: string): Promise<StoredRun<Entry>> => client.json("GET", runPath(id));
export const deleteRun = (client: Client, id: string): Promise<unknown> => client.json("DELETE", runPath(id));
/** Stops its sandboxes, which keep their files. */
export const restRun = (client: Client, id: string): Promise<Pick<StoredRun, "notes">> =>
  client.json("POST", `${runPath(id)}/rest`);

export const hostRun = (client: Client, id: string, body: HostRun): Promise<unknown> =>
  // Not marked repeatable: an answer that is sent twice could open a gate twice.
  client.json("POST", `${runPath(id)}/host`, { body });
export const stopRun = (client: Client, id: string): Promise<unknown> => client.json("POST", `${runPath(id)}/stop`);
export const followRun = async <Entry>(
  client: Client,
  id: string,
  after: number,
): Promise<AsyncGenerator<FollowEvent<Entry>>> =>
  readEvents(await client.send("GET", `${runPath(id)}/entries`, { query: { after }, headers: ACCEPT_EVENTS }));

export interface LaneClient {
  prepare(body: PrepareLane): Promise<{ sandboxId: string }>;
  settle(): Promise<LaneState | null>;
  run(body: LaneCommand): Promise<CommandResult>;
  checkpoint(body?: TakeCheckpoint): Promise<Checkpoint>;
  remove(): Promise<unknown>;
}

export function laneClient(client: Client, runId: string, name: string): LaneClient {
  const path = `${runPath(runId)}/lanes/${name}`;
  return {
    prepare: (body) => client.json("POST", path, { body }),
    settle: () => client.json("POST", `${path}/settle`),
    run: (body) => client.json("POST", `${path}/command`, { body }),
    checkpoint: (body) => client.json("POST", `${path}/checkpoints`, { body }),
    remove: () => client.json("DELETE", path),
  };
}
