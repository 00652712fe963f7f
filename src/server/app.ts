import { Hono } from "hono/tiny";
import type { LISTENER_ROUTES } from "../api/engine.ts";
import { HUB } from "../api/hub.ts";
import type { Api } from "../api/table.ts";
import { TangleError } from "../base/errors.ts";
import type { CallerEnv } from "../base/local-engine.ts";
import type { Engine } from "../engine/engine.ts";
import { enforceFleetToken } from "../engine/fleets/tokens.ts";
import type { Runs } from "../runs/runs.ts";
import { type Handlers, serveRoutes } from "./handlers.ts";
import { type AppEnv, errorResponse } from "./http.ts";
import { turnHandlers } from "./routes/agents.ts";
import { backendHandlers } from "./routes/backend.ts";
import { batchHandlers } from "./routes/batches.ts";
import { budgetHandlers } from "./routes/budgets.ts";
import { changesHandlers } from "./routes/changes.ts";
import { clientStepHandlers } from "./routes/client-steps.ts";
import { codeHandlers } from "./routes/code.ts";
import { execHandlers } from "./routes/commands.ts";
import { doctorHandlers } from "./routes/doctor.ts";
import { environmentHandlers } from "./routes/environments.ts";
import { fileHandlers } from "./routes/files.ts";
import { fleetHandlers } from "./routes/fleets.ts";
import { hubHandlers } from "./routes/hub.ts";
import { loginHandlers } from "./routes/logins.ts";
import { pruneHandlers } from "./routes/prune.ts";
import { runHandlers } from "./routes/runs.ts";
import { sandboxHandlers } from "./routes/sandboxes.ts";
import { terminalHandlers } from "./routes/terminals.ts";
import { usageHandlers } from "./routes/usage.ts";
import { withAdviceForUsers } from "./team/advice.ts";

const HANDLERS: Handlers<Omit<Api, keyof typeof LISTENER_ROUTES>> = {
  ...backendHandlers,
  ...batchHandlers,
  ...budgetHandlers,
  ...changesHandlers,
  ...clientStepHandlers,
  ...codeHandlers,
  ...doctorHandlers,
  ...environmentHandlers,
  ...execHandlers,
  ...fileHandlers,
  ...fleetHandlers,
  ...hubHandlers,
  ...loginHandlers,
  ...pruneHandlers,
  ...runHandlers,
  ...usageHandlers,
  ...sandboxHandlers,
  ...terminalHandlers,
  ...turnHandlers,
};

/** The `/v1` API. `callerOf` gives the keys and PATH that a request acts with. */
export function createApp(engine: Engine, runs: Runs, callerOf: (request: Request) => CallerEnv): Hono<AppEnv> {
  const app: Hono<AppEnv> = new Hono<AppEnv>()
    .use((call, next) => {
      const gone = new AbortController();
      call.req.raw.signal.addEventListener("abort", () =>
        gone.abort(new TangleError("CANCELLED", "The client went away")),
      );
      const signal = AbortSignal.any([gone.signal, engine.work.signal]);
      call.set("context", {
        ...engine,
        caller: callerOf(call.req.raw),
        origin: new URL(call.req.url).origin,
        signal,
      });
      call.set("runs", runs);
      return engine.work.track(next());
    })
    .route("/", serveRoutes(HANDLERS))
    .notFound(async ({ req }) => {
      await enforceFleetToken(engine, req.raw, {});
      throw new TangleError("NOT_FOUND", `There is no route ${req.method} ${req.path}`);
    })
    .onError(async (thrown, { req }) => {
      const response = errorResponse(engine.remote ? withAdviceForUsers(thrown) : thrown);
      if (!req.path.startsWith(HUB)) return response;
      // The Hub wraps its failures as it does its replies.
      return Response.json({ success: false, ...((await response.json()) as object) }, { status: response.status });
    });
  return app;
}
