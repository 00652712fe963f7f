import type { MiddlewareHandler } from "hono";
import { Hono } from "hono/tiny";
import type { Api } from "../api/table.ts";
import { TangleError } from "../base/errors.ts";
import type { CallerEnv } from "../base/local-engine.ts";
import type { Engine } from "../engine/engine.ts";
import { enforceFleetToken } from "../engine/fleets/tokens.ts";
import type { Runs } from "../runs/runs.ts";
import { type Handlers, serveRoutes } from "./handlers.ts";
import { errorResponse, type Routes } from "./http.ts";
import { refuseUnknownFields } from "./known-fields.ts";
import { agentRoutes } from "./routes/agents.ts";
import { backendRoutes } from "./routes/backend.ts";
import { batchRoutes } from "./routes/batches.ts";
import { budgetRoutes } from "./routes/budgets.ts";
import { changesHandlers } from "./routes/changes.ts";
import { clientStepRoutes } from "./routes/client-steps.ts";
import { codeRoutes } from "./routes/code.ts";
import { commandRoutes } from "./routes/commands.ts";
import { environmentRoutes } from "./routes/environments.ts";
import { fileRoutes } from "./routes/files.ts";
import { fleetRoutes } from "./routes/fleets.ts";
import { hubRoutes } from "./routes/hub.ts";
import { loginRoutes } from "./routes/logins.ts";
import { pruneRoutes } from "./routes/prune.ts";
import { runHandlers } from "./routes/runs.ts";
import { sandboxRoutes } from "./routes/sandboxes.ts";
import { sourceRoutes } from "./routes/sources.ts";
import { terminalRoutes } from "./routes/terminals.ts";
import { withAdviceForUsers } from "./team/advice.ts";

const HANDLERS: Handlers<Api> = {
  ...changesHandlers,
  ...runHandlers,
};

const refuseIfRemote =
  (what: string): MiddlewareHandler<Routes> =>
  (call, next) => {
    if (!call.var.context.remote) return next();
    throw new TangleError("FORBIDDEN", `${what} is not possible through a server`, {
      nextStep: "Add --local to do it on your own machine.",
    });
  };

/** The `/v1` API. `callerOf` gives the keys and PATH that a request acts with. */
export function createApp(engine: Engine, runs: Runs, callerOf: (request: Request) => CallerEnv): Hono<Routes> {
  const app: Hono<Routes> = new Hono<Routes>()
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
    .use((call, next) => enforceFleetToken(engine, call.req.raw).then(next))
    .use("/v1/logins/*", refuseIfRemote("Signing an agent in"))
    .use("/v1/environments/build", refuseIfRemote("Building an image"))
    .route("/", serveRoutes(HANDLERS))
    .use(refuseUnknownFields)
    .route("/", commandRoutes)
    .route("/", fileRoutes)
    .route("/", codeRoutes)
    .route("/", sourceRoutes)
    .route("/", sandboxRoutes)
    .route("/", agentRoutes)
    .route("/", terminalRoutes)
    .route("/", backendRoutes)
    .route("/", batchRoutes)
    .route("/", budgetRoutes)
    .route("/", fleetRoutes)
    .route("/", clientStepRoutes)
    .route("/", environmentRoutes)
    .route("/", loginRoutes)
    .route("/", hubRoutes)
    .route("/", pruneRoutes)
    .get("/v1/doctor", async (call) =>
      call.json(await (await import("../engine/doctor.ts")).diagnose(call.var.context)),
    )
    .notFound(({ req }) => errorResponse(new TangleError("NOT_FOUND", `There is no route ${req.method} ${req.path}`)))
    .onError((thrown) => errorResponse(engine.remote ? withAdviceForUsers(thrown) : thrown));
  return app;
}
