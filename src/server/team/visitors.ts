// A visitor is a user in a sandbox that somebody else has shared. Their requests go to that other's engine, and this
// is the one place where their role is checked.

import type { HonoRequest } from "hono";
import { isAtLeast, type Role } from "../../api/roles.ts";
import { splitRoute } from "../../api/route.ts";
import type { Sandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { tryRead } from "../../base/try-read.ts";
import type { Context, Visitor } from "../../engine/engine.ts";
import type { Store } from "../../engine/store/store.ts";
import { leastRoleFor } from "./roles.ts";

/** The front notes here whom it has sent to another's engine. */
export const visitors = new WeakMap<Request, Visitor>();

/** A request, as far as it has been read. */
interface Asked {
  params?: Record<string, unknown>;
  query?: Record<string, unknown>;
  body?: Record<string, unknown>;
}

/** The one sandbox that something with an id belongs to, by the collection in its path. */
export function sandboxBehind(store: Store, collection: string, id: string): string | undefined {
  if (collection === "sandboxes") return store.sandboxes.get(id)?.id;
  if (collection === "changes") return store.changes.get(id)?.sandboxId;
  const run = collection === "runs" ? store.runs.get(id) : undefined;
  // Other runs, and a prompt's attempts, have several sandboxes.
  const isPlainPrompt = run?.kind === "prompt" && !Object(run.spec).attempts;
  return isPlainPrompt ? Object(run.state).sandboxId : undefined;
}

/** The sandbox of a request to start a run, if that is a prompt in one that exists. */
export function sandboxToPrompt(body: unknown): string | undefined {
  const { kind, spec, sandbox } = Object(body);
  const { sandboxId, continues, attempts } = Object(spec);
  const isPlain = kind === "prompt" && !sandbox && !continues && !attempts;
  return isPlain && typeof sandboxId === "string" ? sandboxId : undefined;
}

const staysInWorkspace = (path: unknown): boolean =>
  typeof path !== "string" || !/^(~|\/(?!workspace(\/|$)))|(^|\/)\.\.(\/|$)/.test(path);

/** The home folder and /proc hold the sandbox's secrets. */
function readsOnlyWorkspace(route: string, request: HonoRequest, { query, body }: Asked): boolean {
  const named = [query, body].flatMap((fields) => ["path", "paths", "cwd", "glob"].flatMap((name) => fields?.[name]));
  if (!route.endsWith("{path}")) return named.every(staysInWorkspace);
  const start = splitRoute(route)
    .path.replace("{id}", request.param("id") ?? "")
    .replace("/{path}", "");
  const { pathname } = new URL(request.url);
  // With its start spelt another way, the handler might find another path in it.
  const rest = pathname.startsWith(start) ? tryRead(() => decodeURIComponent(pathname.slice(start.length + 1))) : "/";
  return [rest ?? "/", ...named].every(staysInWorkspace);
}

/** Some requests need more than their route does, for what they ask of it. */
function leastRoleForFields(context: Context, visitor: Visitor, route: string, { params, body }: Asked): Role {
  const { sandboxId, user } = visitor;
  if (route.endsWith("/resume")) {
    // Resuming a pod accepts the loss of its newest files.
    const mayLoseFiles = context.store.sandboxes.get(sandboxId)?.template.runtime === "kubernetes";
    return body?.resources || mayLoseFiles ? "admin" : "viewer";
  }
  if (!/^(?!GET).*\/permissions/.test(route) || (route.startsWith("DELETE") && params?.userId === user))
    return "viewer";
  const present = context.remote?.team.membersOf(sandboxId).find(({ userId }) => userId === params?.userId);
  return [present?.role, body?.role].some((role) => role === "admin" || role === "owner") ? "owner" : "admin";
}

/** They would reach the owner's Hub, budgets or names for runs, or let a run outlast its visitor's request. */
const OWNERS_FIELDS = {
  connections: "--connection",
  allowWrites: "--allow-writes",
  budgetId: "budgetId",
  detach: "--detach",
  key: "A run's key",
  name: "--name",
};

function refuseOwnersFields(route: string, { body }: Asked): void {
  if (!/\/(runs|run\/stream|interactive)$/.test(route)) return;
  for (const [field, name] of Object.entries(OWNERS_FIELDS)) {
    if (![body?.[field], Object(body?.spec)[field]].flat().some(Boolean)) continue;
    throw new TangleError("FORBIDDEN", `${name} cannot be used in somebody else's sandbox`, {
      nextStep: "Leave it out.",
    });
  }
}

/** Throws unless the visitor's role allows the request. It is called before the body is read, and again with `asked`. */
export function checkRole(context: Context, route: string, request: HonoRequest, asked?: Asked): void {
  const { visitor, store } = context;
  if (!visitor) return;
  const { sandboxId } = visitor;
  const [, collection = "", idName = "id"] = /^\w+ \/v1\/(\w+)\/\{(id|sandboxId)\}/.exec(route) ?? [];
  const isInSandbox = collection
    ? sandboxBehind(store, collection, request.param(idName) ?? "") === sandboxId
    : route === "POST /v1/runs" && (!asked || sandboxToPrompt(asked.body) === sandboxId);
  const from = asked?.query?.from;
  const comparesWithOther =
    collection === "changes" && from && sandboxBehind(store, collection, `${from}`) !== sandboxId;
  const least = leastRoleFor(route);
  if (!least || !isInSandbox || comparesWithOther)
    throw new TangleError(
      "FORBIDDEN",
      `Only ${context.remote?.user} can do that: it reaches beyond the shared sandbox`,
    );

  const leavesWorkspace = asked && !readsOnlyWorkspace(route, request, asked);
  const needs: Role[] = [least, leavesWorkspace ? "editor" : "viewer"];
  if (asked) needs.push(leastRoleForFields(context, visitor, route, asked));
  const needed = needs.reduce((most, role) => (isAtLeast(role, most) ? role : most));
  const role = visitor.role();
  if (!isAtLeast(role, needed)) {
    throw new TangleError("FORBIDDEN", `That takes the ${needed} role in this sandbox, and yours is ${role}`, {
      cause: leavesWorkspace && needed === "editor" ? "a viewer reads only the workspace" : undefined,
      nextStep: "Ask one of its owners.",
      fix: `tangle permissions list ${sandboxId}`,
    });
  }
  if (asked) refuseOwnersFields(route, asked);
  visitor.admit(needed, { runsCode: least !== "viewer" && !route.includes("/permissions") });
}

/** Under a name that cannot be taken for one of the visitor's own, and with no link that works without a key. */
export function sandboxForVisitor({ connection, ...sandbox }: Sandbox, owner: string, role: Role): Sandbox {
  const { webTerminalUrl, ...rest } = Object(connection);
  const shown = { ...sandbox, name: `${owner}/${sandbox.name}` };
  return connection && role !== "viewer" ? { ...shown, connection: rest } : shown;
}

type Handle = (query?: object) => unknown;

async function listWithShared({ remote }: Context, { query = {} }: Asked, handle: Handle): Promise<unknown> {
  const { status, scope, offset, limit } = query as { status?: string; scope?: string; offset: number; limit: number };
  const shared = scope === "personal" ? [] : (remote?.team.sharedWith(remote.user) ?? []);
  if (shared.length === 0) return handle();
  const own = (await handle({ ...query, offset: 0, limit: Number.POSITIVE_INFINITY })) as { sandboxes: Sandbox[] };
  const all = [...own.sandboxes, ...shared.filter((one) => !status || one.status === status)];
  return { sandboxes: all.slice(offset, offset + limit), listingComplete: offset + limit >= all.length };
}

/** The handler's answer, as sharing changes it. */
export async function answerShared(context: Context, route: string, asked: Asked, handle: Handle): Promise<unknown> {
  const { visitor, remote } = context;
  if (route === "GET /v1/sandboxes") return listWithShared(context, asked, handle);
  if (!visitor || !remote) return handle();
  // What has been applied is about the owner's files. A visitor's apply must not let `prune` take the owner's work.
  if (route.endsWith("/applied")) return { success: true };
  // Under a project, the run could become the one that the owner's next `tangle apply` takes.
  if (route === "POST /v1/runs") Object.assign(asked.body ?? {}, { project: undefined });
  const answer = await handle();
  const fields = Object(answer);
  if (fields.id === visitor.sandboxId) return sandboxForVisitor(fields, remote.user, visitor.role());
  if (fields.base && fields.applied) return { ...fields, applied: undefined };
  if (!route.endsWith("/agents/sessions")) return answer;
  return { sessions: fields.sessions.map((session: object) => ({ ...session, webUrl: undefined })) };
}
