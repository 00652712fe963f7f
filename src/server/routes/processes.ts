import type { Handlers } from "../handlers.ts";

export const processHandlers: Handlers<"Processes"> = {};
