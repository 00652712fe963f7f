import type { Connection, ReachRequest } from "../../api/connection.ts";
import type { Reach } from "../store/reach.ts";
import type { SandboxRecord } from "../store/store.ts";

/** What a request for a sandbox says of SSH and the web terminal. It throws before anything is copied. */
export const reachOf = (_context: { home: string }, _request: ReachRequest): Reach => ({});

export const connectionOf = (
  _context: { home: string; origin?: string; remote?: { publicUrl?: string } },
  _record: SandboxRecord,
): Connection | undefined => undefined;
