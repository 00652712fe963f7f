import type { Handlers } from "../handlers.ts";

export const snapshotHandlers: Handlers<"Snapshots"> = {};
