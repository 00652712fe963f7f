// What a client needs in order to drive agents by itself.
import * as v from "valibot";
import { Verification, VerifyChanges } from "./prompt.ts";
import type { Routes } from "./route.ts";

export const CLIENT_STEP_ROUTES = {
  "POST /v1/tool-requests/{id}": {
    summary: "Answer an agent's call to a client's tool",
    body: v.object({ text: v.string() }),
    reply: v.object({ delivered: v.boolean() }),
  },
  "POST /v1/changes/{id}/verify": {
    summary: "Check changes in a fresh sandbox",
    body: VerifyChanges,
    reply: Verification,
  },
} satisfies Routes;
