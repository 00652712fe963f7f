// What a client needs in order to drive agents by itself.
import { Verification, VerifyChanges } from "./prompt.ts";
import type { Routes } from "./route.ts";

export const CLIENT_STEP_ROUTES = {
  "POST /v1/changes/{id}/verify": {
    summary: "Check changes in a fresh sandbox",
    body: VerifyChanges,
    reply: Verification,
  },
} satisfies Routes;
