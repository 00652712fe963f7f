import type { Handlers } from "../handlers.ts";

export const gitHandlers: Handlers<"Git"> = {};
