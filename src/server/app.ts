import { Hono } from "hono/tiny";
import { HUB } from "../api/hub.ts";
import { splitRoute } from "../api/route.ts";
import { type RESOURCES, ROUTES } from "../api/table.ts";
import { TangleError } from "../base/errors.ts";
import type { CallerEnv } from "../base/local-engine.ts";
import type { Context, Engine } from "../engine/engine.ts";
import { enforceFleetToken } from "../engine/fleets/tokens.ts";
import type { Runs } from "../runs/runs.ts";
import { type AnyHandler, answerRoute, type Handlers } from "./handlers.ts";
import { errorResponse } from "./http.ts";
import { agentHandlers } from "./routes/agents.ts";
import { batchHandlers } from "./routes/batches.ts";
import { changesHandlers } from "./routes/changes.ts";
import { commandHandlers } from "./routes/commands.ts";
import { fileHandlers } from "./routes/files.ts";
import { fleetHandlers } from "./routes/fleets.ts";
import { gitHandlers } from "./routes/git.ts";
import { gpuHandlers } from "./routes/gpus.ts";
import { hubHandlers } from "./routes/hub.ts";
import { intelligenceHandlers } from "./routes/intelligence.ts";
import { networkHandlers } from "./routes/network.ts";
import { permissionHandlers } from "./routes/permissions.ts";
import { processHandlers } from "./routes/processes.ts";
import { runHandlers } from "./routes/runs.ts";
import { sandboxHandlers } from "./routes/sandboxes.ts";
import { secretHandlers } from "./routes/secrets.ts";
import { serverHandlers } from "./routes/server.ts";
import { snapshotHandlers } from "./routes/snapshots.ts";
import { spendingHandlers } from "./routes/spending.ts";
import { terminalHandlers } from "./routes/terminals.ts";
import { withAdviceForUsers } from "./team/advice.ts";

const BY_RESOURCE: { [Resource in keyof typeof RESOURCES]: Handlers<Resource> } = {
  Agents: agentHandlers,
  Batches: batchHandlers,
  Changes: changesHandlers,
  Commands: commandHandlers,
  Files: fileHandlers,
  Fleets: fleetHandlers,
  Hub: hubHandlers,
  Processes: processHandlers,
  Git: gitHandlers,
  Network: networkHandlers,
  Snapshots: snapshotHandlers,
  Sharing: permissionHandlers,
  Intelligence: intelligenceHandlers,
  GPUs: gpuHandlers,
  Secrets: secretHandlers,
  Runs: runHandlers,
  Sandboxes: sandboxHandlers,
  Server: serverHandlers,
  Spending: spendingHandlers,
  Terminals: terminalHandlers,
};
const HANDLERS: Record<string, AnyHandler> = Object.assign({}, ...Object.values(BY_RESOURCE));

/** The `/v1` API. `callerOf` gives the keys and PATH that a request acts with. */
export function createApp(engine: Engine, runs: Runs, callerOf: (request: Request) => CallerEnv): Hono {
  function contextOf(request: Request): Context {
    const gone = new AbortController();
    request.signal.addEventListener("abort", () => gone.abort(new TangleError("CANCELLED", "The client went away")));
    const signal = AbortSignal.any([gone.signal, engine.work.signal]);
    return { ...engine, caller: callerOf(request), origin: new URL(request.url).origin, signal };
  }

  const app = new Hono();
  for (const [name, route] of Object.entries(ROUTES)) {
    const handler = HANDLERS[name];
    if (!handler) continue;
    const { method, path } = splitRoute(name);
    // A `{path}` at the end takes all the rest, slashes included.
    app.on(method, path.replace(/\{path\}$/, "*").replace(/\{(\w+)\}/g, ":$1"), ({ req: request }) =>
      engine.work.track(answerRoute(name, route, handler, { context: contextOf(request.raw), runs, request })),
    );
  }
  return app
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
}
