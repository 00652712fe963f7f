import type { CLIENT_STEP_ROUTES } from "../../api/client-steps.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { verifyChanges } from "../../engine/sandboxes/verify.ts";
import { findChanges } from "../../engine/store/changes.ts";
import type { Handlers } from "../handlers.ts";

export const clientStepHandlers: Handlers<typeof CLIENT_STEP_ROUTES> = {
  "POST /v1/changes/{id}/verify"({ context, params, body }) {
    const { sandboxId, changes } = findChanges(context, params.id);
    return verifyChanges(context, findSandbox(context, sandboxId).template, changes, body, () => {});
  },
};
