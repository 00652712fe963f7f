import type { Member } from "../../api/permissions.ts";
import { TangleError } from "../../base/errors.ts";
import type { Context, Remote } from "../../engine/engine.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import type { Handlers } from "../handlers.ts";

function serverOf({ remote }: Context): Remote {
  if (remote) return remote;
  throw new TangleError(
    "UNSUPPORTED",
    "Only a sandbox on a `tangle serve` can be shared: the local engine has one user",
  );
}

/** The role that a user has been given, if any. */
function memberOf({ team, user }: Remote, { id, name }: SandboxRecord, userId: string): Member | undefined {
  if (userId === user) throw new TangleError("CONFLICT", `${user} made ${name}, and is always its owner`);
  return team.membersOf(id).find((member) => member.userId === userId);
}

function findMember(server: Remote, sandbox: SandboxRecord, userId: string): Member {
  const member = memberOf(server, sandbox, userId);
  if (member) return member;
  throw new TangleError("NOT_FOUND", `${userId} has no role in ${sandbox.name}`, {
    fix: `tangle permissions list ${sandbox.id}`,
  });
}

export const permissionHandlers: Handlers<"Sharing"> = {
  "GET /v1/sandboxes/{id}/permissions"({ context, sandbox: { id, createdAt } }) {
    const { team, user } = serverOf(context);
    return { users: [{ userId: user, role: "owner" as const, createdAt }, ...team.membersOf(id)] };
  },
  async "POST /v1/sandboxes/{id}/permissions"({ context, sandbox, body: { userId, role } }) {
    const server = serverOf(context);
    if (memberOf(server, sandbox, userId)) {
      throw new TangleError("CONFLICT", `${userId} has a role in ${sandbox.name} already`, {
        fix: `tangle permissions update ${sandbox.id} --user-id ${userId} --role ${role}`,
      });
    }
    if (!server.team.hasUser(userId)) {
      throw new TangleError("NOT_FOUND", `This server has no user ${userId}`, {
        nextStep: "A user is the name on a working key. The operator sees them in `tangle serve keys list`.",
      });
    }
    const member = { userId, role, createdAt: new Date().toISOString() };
    await server.team.setMember(server.user, sandbox.id, member);
    return member;
  },
  async "PATCH /v1/sandboxes/{id}/permissions/{userId}"({ context, sandbox, params, body: { role } }) {
    const server = serverOf(context);
    const member = { ...findMember(server, sandbox, params.userId), role };
    await server.team.setMember(server.user, sandbox.id, member);
    return member;
  },
  async "DELETE /v1/sandboxes/{id}/permissions/{userId}"({ context, sandbox, params }) {
    const server = serverOf(context);
    const { userId } = findMember(server, sandbox, params.userId);
    await server.team.removeMember(sandbox.id, userId);
    return { success: true, userId };
  },
};
