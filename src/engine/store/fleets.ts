// The stored shapes of fleets and their tokens.
import type { Fleet, RecordFleet, WorkspaceSnapshot } from "../../api/fleet.ts";
import type { FleetAction } from "../../api/fleet-names.ts";

interface SnapshotRecord extends WorkspaceSnapshot {
  /** The id of the changes to lay on each machine, by machine id. */
  changes: Record<string, string>;
}

export interface FleetRecord
  extends Omit<Fleet, "status" | "machines" | "resources" | "spend">,
    Pick<RecordFleet, "machines"> {
  snapshots: SnapshotRecord[];
  /** Over every dispatch. `slotMs` is the time that it had: its duration times how many could run at once. */
  commands: { run: number; failed: number; busyMs: number; slotMs: number };
}

/** Its id is the token's SHA-256. */
export interface FleetTokenRecord {
  id: string;
  fleetId: string;
  actions: FleetAction[];
  mintedAt?: number;
  expiresAt: number;
}
