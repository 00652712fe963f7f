// What every request passes before it reaches a user's engine: its key, the limits and the log.

import { isPagePath } from "../../api/dashboard.ts";
import { SERVER_HEADER } from "../../api/remote-host.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { VERSION } from "../../base/local-engine.ts";
import { tryRead } from "../../base/try-read.ts";
import { bearerOf, findGrant, isFleetToken } from "../../engine/fleets/tokens.ts";
import type { Console } from "../../engine/terminals/console.ts";
import { answerLink, isLinkPath } from "../../engine/terminals/link.ts";
import { errorResponse } from "../http.ts";
import type { Common } from "./common.ts";
import { type Keys, statusOf } from "./keys.ts";
import { Bodies, type Body, RateLimit } from "./limits.ts";
import { serverLog } from "./log.ts";
import { relay } from "./relay.ts";
import { type ServerSettings, usersFolder } from "./settings.ts";
import type { Share } from "./sharing.ts";
import type { Users } from "./users.ts";
import { sandboxToPrompt, visitors } from "./visitors.ts";

interface Identity {
  user: string;
  /** For the log: the key's id, or the fleet of a token. */
  credential: string;
  /** Set when the request goes to this other user's engine, for a sandbox that they have shared. */
  owner?: string;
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
const RUN_STREAM = /\/v1\/runs(\/[^/]+\/(events|resume))?(\?|$)/;
const CANCEL = /^POST \/v1\/runs\/[^/]+\/cancel$/;
const OWN_ROLE = /^\/v1\/sandboxes\/[^/]+\/permissions\//;
const USUAL_RETRY_SECONDS = 2;
const FLOOD_LOG_PAUSE_MS = 1000;

/** One request, from its first byte to its response's last. */
interface Exchange {
  request: Request;
  identity?: Identity;
  address?: string;
  body?: Body;
  /** Throws once a visitor's role no longer allows the request. */
  checkRole?(): void;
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
  onEnd?: (status: number) => void;
  private readonly open = new Set<Exchange>();
  private readonly rate: RateLimit;
  private readonly keyless: RateLimit;
  private readonly bodies: Bodies;
  private floodLoggedAt = Number.NEGATIVE_INFINITY;

  constructor(
    private readonly settings: ServerSettings,
    private readonly keys: Keys,
    private readonly users: Users,
    private readonly common: Common,
  ) {
    this.rate = new RateLimit(settings.requestsPerMinute, "from each user");
    this.keyless = new RateLimit(settings.keylessPerMinute, "with no valid key from each address");
    this.bodies = new Bodies(settings);
  }

  get openCount(): number {
    return this.open.size;
  }

  /** Whether a request is open that a restart would fail. A run's client waits for the next server. */
  get isBusy(): boolean {
    return this.open.values().some(({ request }) => !RUN_STREAM.test(request.url));
  }

  /** Resolves to nothing for a request that became a terminal's socket. */
  async handle(request: Request, listener: Bun.Server<Console>): Promise<Response | undefined> {
    const began = performance.now();
    const requestId = newId("req");
    const path = URL.parse(request.url)?.pathname ?? "";
    const address = listener.requestIP(request)?.address;
    const exchange: Exchange = { request, address, cut: new AbortController() };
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
      this.onEnd?.(status);
      if (status === 429 && !exchange.identity) {
        if (began - this.floodLoggedAt < FLOOD_LOG_PAUSE_MS) return;
        this.floodLoggedAt = began;
      }
      const facts = { requestId, method: request.method, path, status, ms: Math.round(performance.now() - began) };
      serverLog[status >= 500 ? "error" : "info"]("request", { ...facts, ...exchange.identity, address });
    };
    if (!response) return void onEnd();
    stamp(response, requestId);
    return relay(response, { hidden: usersFolder(this.settings.rules.serverHome), cut: exchange.cut.signal, onEnd });
  }

  /** Ends the open requests whose key, token or role has stopped working since they began. */
  cutUnauthorised(): void {
    for (const { request, identity, checkRole, cut } of this.open) {
      try {
        if (identity) authenticate(request, this.keys, this.users);
        checkRole?.();
      } catch (thrown) {
        cut.abort(thrown);
      }
    }
  }

  private async answer(exchange: Exchange, path: string, listener: Bun.Server<Console>): Promise<Response | undefined> {
    const { request, cut } = exchange;
    const { method, url, headers } = request;
    const route = `${method} ${path}`;
    if (this.draining && !CANCEL.test(route)) {
      const advice = { nextStep: "Try again soon.", details: { retryAfter: USUAL_RETRY_SECONDS } };
      throw new TangleError("UNAVAILABLE", "The server is stopping", advice);
    }
    if (route === "GET /health" || route === "HEAD /health") return Response.json({ status: "ok", version: VERSION });
    if (route === "GET /openapi.json") {
      if (!tryRead(() => authenticate(request, this.keys, this.users))) this.countKeyless(exchange);
      const { OPENAPI_DOCUMENT } = await import("../openapi.ts");
      return new Response(OPENAPI_DOCUMENT, { headers: { "content-type": "application/json" } });
    }
    // The page holds nothing of anybody's. It asks for a key, and sends that with each request.
    if (isPagePath(path)) {
      this.countKeyless(exchange);
      return (await import("../../web/dashboard/page.ts")).answerPage(request, "server");
    }
    if (isLinkPath(path)) {
      const response = await answerLink(request, listener, this.settings.rules.publicUrl);
      if (response && response.status >= 400) this.countKeyless(exchange);
      return response;
    }

    const identity = this.identify(exchange);
    this.rate.take(identity.user);
    // A build or a model can be silent for longer than any timeout. Only those with a key may hold a connection so.
    listener.timeout(request, 0);
    exchange.body = this.bodies.open(request, route, cut.signal);
    const { share, body } = await this.findShare(exchange, identity, route);
    const inner = new Request(url, { method, headers, body, signal: cut.signal });
    if (share) {
      const checkKey = (): unknown => authenticate(request, this.keys, this.users);
      const visitor = this.common.team.visit(share, identity.credential, checkKey);
      visitors.set(inner, { ...visitor, quota: this.common.quotaOf(identity.user) });
      identity.owner = share.owner;
      // Whoever gives up a role is still told that it worked.
      if (!OWN_ROLE.test(path)) exchange.checkRole = visitor.role;
    }
    return this.users.use(identity.owner ?? identity.user, ({ app }) => {
      cut.signal.throwIfAborted();
      return app.fetch(inner);
    });
  }

  /** The key is tried first, so no flood from its address, or through its proxy, can lock out a valid one. */
  private identify(exchange: Exchange): Identity {
    try {
      exchange.identity = authenticate(exchange.request, this.keys, this.users);
      return exchange.identity;
    } catch (thrown) {
      this.countKeyless(exchange);
      throw thrown;
    }
  }

  private countKeyless({ address = "" }: Exchange): void {
    this.keyless.take(address);
  }

  /** The share that a request is about, if any, and its body to pass on. This only routes it: `checkRole` judges it. */
  private async findShare(
    { request, body: opened }: Exchange,
    { user }: Identity,
    route: string,
  ): Promise<{ share?: Share; body?: ReadableStream<Uint8Array> | string | null }> {
    const { team } = this.common;
    const body = opened?.stream;
    if (isFleetToken(bearerOf(request) ?? "") || !team.hasShares(user)) return { body };
    if (route !== "POST /v1/runs") {
      const [, collection = "", id = ""] = /^\w+ \/v1\/(\w+)\/([^/]+)/.exec(route) ?? [];
      return { share: team.find(user, collection, id), body };
    }
    const text = await new Response(body).text();
    const id = sandboxToPrompt(tryRead(() => JSON.parse(text)));
    return { share: id ? team.find(user, "sandboxes", id) : undefined, body: text };
  }
}
