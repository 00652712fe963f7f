import type { Handlers } from "../handlers.ts";

export const intelligenceHandlers: Handlers<"Intelligence"> = {};
