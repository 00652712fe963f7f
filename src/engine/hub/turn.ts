// Serves a turn's Hub tools to its agent while that runs.

import { formatGrant, type HubApproval } from "../../api/hub.ts";
import { TangleError } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";
import type { Context } from "../engine.ts";
import type { Service } from "../gateway/gateway.ts";
import type { TurnPlan } from "../turns/plan.ts";
import type { Granted } from "./grants.ts";
import { allowWrites } from "./policies.ts";
import { findConnection } from "./records.ts";

/** How long a call that is under way may take to finish, once the agent has gone. */
const FINISH_GRACE_MS = 3000;

export interface HubHooks {
  /** A call waits for approval. Without this hook the agent is told so, and goes on. */
  onBlocked?(failure: TangleError): void;
}

function blocked(approval: HubApproval, { request }: TurnPlan): TangleError {
  const { id, actionPath, risk, sandboxId, sessionId } = approval;
  const grants = (request.connections ?? []).flatMap((grant) => ["--connection", formatGrant(grant)]);
  const check = request.verify ? ["--verify", request.verify.command] : [];
  const resume = `tangle agent prompt ${shellJoin([sandboxId, "Continue", "--session", sessionId, ...grants, ...check])}`;
  return new TangleError("APPROVAL_REQUIRED", `${actionPath} needs your approval`, {
    cause: `it is a ${risk} action, and was not run`,
    nextStep: `Read its arguments with \`tangle hub approvals list\`. Once it is approved, go on with:\n${resume}`,
    fix: `tangle hub approvals approve ${id}`,
    details: { approval, resume },
  });
}

/** The turn's Hub tools, as a service for its gateway. Disposing of it ends the calls that are still under way. */
export async function openHub(
  context: Context,
  plan: TurnPlan,
  granted: Granted,
  hooks: HubHooks,
): Promise<{ serve: Service } & AsyncDisposable> {
  const { request, session } = plan;
  const { serveTools } = await import("./endpoint.ts");
  for (const { connectionId } of (request.allowWrites && request.connections) || []) {
    allowWrites(context.store, findConnection(context.store, connectionId));
  }
  const ended = new AbortController();
  const access = {
    context: { ...context, signal: AbortSignal.any([context.signal, ended.signal]) },
    granted,
    requester: { sandboxId: session.sandboxId, sessionId: session.sessionId },
    onBlocked: (approval: HubApproval) => hooks.onBlocked?.(blocked(approval, plan)),
  };
  const underWay = new Set<Promise<void>>();
  return {
    serve(call, stream) {
      const serving = serveTools(access, call, stream).finally(() => underWay.delete(serving));
      underWay.add(serving);
      return serving;
    },
    async [Symbol.asyncDispose]() {
      await Promise.race([Promise.allSettled(underWay), Bun.sleep(FINISH_GRACE_MS)]);
      ended.abort(new TangleError("CANCELLED", "The turn has ended"));
    },
  };
}
