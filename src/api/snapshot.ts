import type { Routes } from "./route.ts";

export const SNAPSHOT_ROUTES = {} satisfies Routes;
