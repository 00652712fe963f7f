import type { Routes } from "./route.ts";

export const PROCESS_ROUTES = {} satisfies Routes;
