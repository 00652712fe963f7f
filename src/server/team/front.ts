// What every request passes before it reaches a user's engine: its key, the limits and the log.

import { SERVER_HEADER } from "../../api/remote-host.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { VERSION } from "../../base/local-engine.ts";
import { bearerOf, findGrant, isFleetToken } from "../../engine/fleets/tokens.ts";
import type { Console } from "../../engine/terminals/console.ts";
import { answerLink, isLinkPath } from "../../engine/terminals/link.ts";
import { errorResponse } from "../http.ts";
import { type Keys, statusOf } from "./keys.ts";
import { Bodies, type Body, RateLimit } from "./limits.ts";
import { serverLog } from "./log.ts";
import { relay } from "./relay.ts";
import { type ServerSettings, usersFolder } from "./settings.ts";
import type { Users } from "./users.ts";

interface Identity {
  user: string;
  /** For the log: the key's id, or the fleet of a token. */
  credential: string;
}

const badKey = (what: string): TangleError =>
  new TangleError("UNAUTHORIZED", what, {
    nextStep: "Ask the server's operator for a key, from `tangle serve keys create`.",
    fix: "tangle auth login",
  });

/** Says whose request it is. A fleet token's scope is for that user's engine to enforce. */
function authenticate(request: Request, keys: Keys, users: Users): Identity {
  const secret = bearerOf(request);
  if (!secret) throw badKey("This server needs a key");
  if (isFleetToken(secret)) {
    for (const { name, engine } of users.all()) {
      const grant = findGrant(engine, secret);
      if (grant && keys.vouchesFor(name, grant.mintedAt ?? 0))
        return { user: name, credential: `fleet:${grant.fleetId}` };
    }
    throw new TangleError("UNAUTHORIZED", "The fleet token is unknown or has expired");
  }
  const key = keys.find(secret);
  if (!key) throw badKey("This server does not know that key");
  const status = statusOf(key);
  if (status !== "active") throw badKey(status === "expired" ? "That key has expired" : "That key has been revoked");
  return { user: key.name, credential: key.keyId };
}

const TURN = /\/agents\/run\/stream$/;
const USUAL_RETRY_SECONDS = 2;

/** One request, from its first byte to its response's last. */
interface Exchange {
  request: Request;
  identity?: Identity;
  body?: Body;
  cut: AbortController;
}

function refusalOf(thrown: unknown, requestId: string): Response {
  if (thrown instanceof TangleError) thrown.advice.requestId = requestId;
  const response = errorResponse(thrown);
  const retryAfter = TangleError.from(thrown).advice.details?.retryAfter;
  if (retryAfter) response.headers.set("retry-after", String(retryAfter));
  return response;
}

function stamp({ headers, status }: Response, requestId: string): void {
  headers.set("x-request-id", requestId);
  headers.set(SERVER_HEADER, VERSION);
  if (status === 401) headers.set("www-authenticate", "Bearer");
  if ([429, 503].includes(status) && !headers.has("retry-after")) headers.set("retry-after", `${USUAL_RETRY_SECONDS}`);
  // Without it nginx holds a stream's events back.
  if (headers.get("content-type") === "text/event-stream") headers.set("x-accel-buffering", "no");
}

export class Front {
  /** Set once the server is stopping: what is open may finish, and nothing new begins. */
  draining = false;
  private readonly open = new Set<Exchange>();
  private readonly rate: RateLimit;
  private readonly bodies: Bodies;

  constructor(
    private readonly settings: ServerSettings,
    private readonly keys: Keys,
    private readonly users: Users,
  ) {
    this.rate = new RateLimit(settings.requestsPerMinute);
    this.bodies = new Bodies(settings);
  }

  get openCount(): number {
    return this.open.size;
  }

  /** Resolves to nothing for a request that became a terminal's socket. */
  async handle(request: Request, listener: Bun.Server<Console>): Promise<Response | undefined> {
    const began = performance.now();
    const requestId = newId("req");
    const path = URL.parse(request.url)?.pathname ?? "";
    const address = listener.requestIP(request)?.address;
    const exchange: Exchange = { request, cut: new AbortController() };
    request.signal.addEventListener("abort", () =>
      exchange.cut.abort(new TangleError("CANCELLED", "The client went away")),
    );
    this.open.add(exchange);
    const response = await this.answer(exchange, path, listener).catch((thrown) => refusalOf(thrown, requestId));
    // A body counts until its response ends. But turns are long, and a fleet's may all carry one large profile.
    if (TURN.test(path)) exchange.body?.release();
    const onEnd = (): void => {
      exchange.body?.release();
      this.open.delete(exchange);
      const status = response?.status ?? 101;
      // Probes would drown the rest.
      if (path === "/health" && status === 200) return;
      const facts = { requestId, method: request.method, path, status, ms: Math.round(performance.now() - began) };
      serverLog[status >= 500 ? "error" : "info"]("request", { ...facts, ...exchange.identity, address });
    };
    if (!response) return void onEnd();
    stamp(response, requestId);
    return relay(response, { hidden: usersFolder(this.settings.rules.serverHome), cut: exchange.cut.signal, onEnd });
  }

  /** Ends the open requests whose key or token has stopped working since they began. */
  cutUnauthorised(): void {
    for (const { request, identity, cut } of this.open) {
      try {
        if (identity) authenticate(request, this.keys, this.users);
      } catch (thrown) {
        cut.abort(thrown);
      }
    }
  }

  private async answer(exchange: Exchange, path: string, listener: Bun.Server<Console>): Promise<Response | undefined> {
    const { request, cut } = exchange;
    const { method, url, headers } = request;
    const route = `${method} ${path}`;
    if (this.draining) throw new TangleError("UNAVAILABLE", "The server is stopping", { nextStep: "Try again soon." });
    if (route === "GET /health" || route === "HEAD /health") return Response.json({ status: "ok", version: VERSION });
    if (route === "GET /openapi.json") {
      const { OPENAPI_DOCUMENT } = await import("../openapi.ts");
      return new Response(OPENAPI_DOCUMENT, { headers: { "content-type": "application/json" } });
    }
    if (isLinkPath(path)) return answerLink(request, listener, this.settings.rules.publicUrl);

    exchange.identity = authenticate(request, this.keys, this.users);
    this.rate.take(exchange.identity.user);
    // A build or a model can be silent for longer than any timeout. Only those with a key may hold a connection so.
    listener.timeout(request, 0);
    exchange.body = this.bodies.open(request, route, cut.signal);
    const inner = new Request(url, { method, headers, body: exchange.body.stream, signal: cut.signal });
    return this.users.use(exchange.identity.user, ({ app }) => {
      cut.signal.throwIfAborted();
      return app.fetch(inner);
    });
  }
}
