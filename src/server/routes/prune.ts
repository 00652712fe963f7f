import type { PRUNE_ROUTES } from "../../api/prune.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import type { Handlers } from "../handlers.ts";
import { progressTo } from "../http.ts";

export const pruneHandlers: Handlers<typeof PRUNE_ROUTES> = {
  async "POST /v1/prune"({ context, runs, body }) {
    const { prune } = await import("../../runs/prune/prune.ts");
    return async (emit) => {
      const data = await oneAtATime(`prune ${context.home}`, () => prune(context, runs, body, progressTo(emit)));
      await emit({ event: "pruned", data });
    };
  },
};
