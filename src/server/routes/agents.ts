import type { TURN_ROUTES } from "../../api/prompt.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { newId } from "../../engine/store/store.ts";
import type { Handlers } from "../handlers.ts";

export const turnHandlers: Handlers<typeof TURN_ROUTES> = {
  async "POST /v1/sandboxes/{id}/runtime/agents/run/stream"({ context, params, headers, body }) {
    const executionId = headers["x-execution-id"] ?? newId("exe");
    const events = await context.turns.run(context, findSandbox(context, params.id), body, executionId);
    return async (emit) => {
      for await (const event of events) await emit(event);
    };
  },
  async "POST /v1/sandboxes/{id}/runtime/agents/run/cancel"({ context, params, body }) {
    const { id } = findSandbox(context, params.id);
    return { cancelled: await context.turns.cancel(id, "you stopped it", body.executionId) };
  },
};
