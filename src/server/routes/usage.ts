import type { USAGE_ROUTES } from "../../api/usage-report.ts";
import type { Handlers } from "../handlers.ts";

export const usageHandlers: Handlers<typeof USAGE_ROUTES> = {
  "GET /v1/usage": ({ context, query: { since } }) => context.store.usage.report(since ? Date.parse(since) : 0),
};
