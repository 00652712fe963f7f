import type { Routes } from "./route.ts";

export const NETWORK_ROUTES = {} satisfies Routes;
