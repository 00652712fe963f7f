import type { Routes } from "./route.ts";

export const PERMISSION_ROUTES = {} satisfies Routes;
