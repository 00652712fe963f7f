import type { Handlers } from "../handlers.ts";

export const permissionHandlers: Handlers<"Sharing"> = {};
