import type { Routes } from "./route.ts";

export const INTELLIGENCE_ROUTES = {} satisfies Routes;

export interface IntelligenceReport {
  id: string;
}
