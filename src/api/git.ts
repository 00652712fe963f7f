import type { Routes } from "./route.ts";

export const GIT_ROUTES = {} satisfies Routes;
