// Who else may use a sandbox on a team's server.
import * as v from "valibot";
import { Text } from "../base/validate.ts";
import { ROLES } from "./roles.ts";
import type { Routes } from "./route.ts";
import { Success } from "./schemas.ts";

const Role = v.picklist(ROLES);

/** `userId` is the name on their keys. */
const Member = v.object({ userId: v.string(), role: Role, createdAt: v.string() });
export type Member = v.InferOutput<typeof Member>;

export const PERMISSION_ROUTES = {
  "GET /v1/sandboxes/{id}/permissions": {
    summary: "List who has which role, starting with whoever made the sandbox",
    reply: v.object({ users: v.array(Member) }),
  },
  "POST /v1/sandboxes/{id}/permissions": {
    summary: "Give a user a role",
    body: v.object({ userId: Text, role: v.optional(Role, "viewer") }),
    status: 201,
    reply: Member,
  },
  "PATCH /v1/sandboxes/{id}/permissions/{userId}": {
    summary: "Change a user's role",
    body: v.object({ role: Role }),
    reply: Member,
  },
  "DELETE /v1/sandboxes/{id}/permissions/{userId}": {
    summary: "Take a user's role away",
    reply: v.object({ ...Success.entries, userId: v.string() }),
  },
} satisfies Routes;
