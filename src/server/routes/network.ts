import type { Handlers } from "../handlers.ts";

export const networkHandlers: Handlers<"Network"> = {};
