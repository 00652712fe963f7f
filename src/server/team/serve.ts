// `tangle serve`: the engine on TCP, for people who are not at this machine.
import { messageOf, TangleError } from "../../base/errors.ts";
import { VERSION } from "../../base/local-engine.ts";
import { logger } from "../../base/log.ts";
import { tryLock } from "../../engine/lock.ts";
import type { Console } from "../../engine/terminals/console.ts";
import { endTerminals, liveTerminals } from "../../engine/terminals/index.ts";
import { terminalSockets } from "../../engine/terminals/link.ts";
import { errorResponse } from "../http.ts";
import { answerOrUpgrade, withTunnels } from "../tunnel.ts";
import { openCommon } from "./common.ts";
import { Front } from "./front.ts";
import { Keys, statusOf } from "./keys.ts";
import { logFaultsAsJson, serverLog } from "./log.ts";
import { prepareServerFolder, type ServerSettings } from "./settings.ts";
import { Users } from "./users.ts";

const ROUNDS_MS = 500;
const SETTLE_MS = 1000;
/** Longer than a proxy or a client keeps a spare connection, so that they close it first. */
const IDLE_CONNECTION_SECONDS = 120;

export interface RunningServer {
  url: string;
  /** Lets turns and open requests finish for a while, then ends all work and stops every sandbox. */
  stop(cause: string): Promise<void>;
}

function listenOn<T>(host: string, port: number, nextStep: string, serve: () => T): T {
  try {
    return serve();
  } catch (thrown) {
    const advice = { cause: messageOf(thrown), nextStep };
    throw new TangleError("UNAVAILABLE", `Cannot listen on ${host}, port ${port}`, advice);
  }
}

function listen({ host, port, tls }: ServerSettings, front: Front): Bun.Server<Console> {
  const nextStep = `Check --host and --port${tls ? ", and that --tls-cert and --tls-key are a pair in PEM" : ""}.`;
  return listenOn(host, port, nextStep, () =>
    Bun.serve({
      ...{ hostname: host, port, tls, development: false, idleTimeout: IDLE_CONNECTION_SECONDS },
      // The front has limits of its own, and says why it refuses.
      maxRequestBodySize: Number.MAX_SAFE_INTEGER,
      fetch: (request, listener) => answerOrUpgrade(request, listener, () => front.handle(request, listener)),
      websocket: withTunnels(terminalSockets),
      error: errorResponse,
    }),
  );
}

async function listenForMetrics(
  { host, metricsPort: port, rules }: ServerSettings,
  front: Front,
  users: Users,
): Promise<Bun.Server<undefined> | undefined> {
  if (port === undefined) return undefined;
  const fetch = (await import("./metrics.ts")).metricsOf(front, users, rules.serverHome);
  return listenOn(host, port, "Check --metrics-port.", () =>
    Bun.serve({ hostname: host, port, development: false, fetch }),
  );
}

/** A terminal's link works without a key, so it must not outlive the key that got it. */
function endOrphanedTerminals(keys: Keys, users: Users): void {
  for (const { name, engine } of users.all()) {
    for (const { sandboxId, sessionId, status } of engine.pool.runningIds.flatMap(liveTerminals)) {
      if (!keys.vouchesFor(name, Date.parse(status.startedAt)))
        endTerminals(sandboxId, "a key of its user was revoked", sessionId).catch(logger.error);
    }
  }
}

/** Waits for the turns, commands and requests that are going on, and then a moment for the runs to record them. */
async function drain(front: Front, users: Users, limitMs: number): Promise<void> {
  const giveUpAt = Date.now() + limitMs;
  for (let quietAt = 0; Date.now() < giveUpAt; await Bun.sleep(25)) {
    const busy = users.all().reduce((sum, { engine }) => sum + engine.work.drain(), 0);
    if (busy > 0) quietAt = Date.now() + SETTLE_MS;
    if (!front.isBusy && Date.now() >= quietAt) return;
  }
}

export async function startServer(settings: ServerSettings): Promise<RunningServer> {
  const { serverHome, runtimes } = settings.rules;
  const lock = tryLock(prepareServerFolder(serverHome));
  if (!lock) {
    throw new TangleError("CONFLICT", `Another server is using ${serverHome}`, {
      nextStep: "Stop it, or give this one a TANGLE_HOME of its own.",
    });
  }
  const keys = new Keys(serverHome);
  const common = openCommon(settings, keys, (name) => users.engineOf(name));
  const users: Users = new Users(settings, common);
  const front = new Front(settings, keys, users, common);
  common.team.onChange = () => front.cutUnauthorised();
  const metrics = await listenForMetrics(settings, front, users);
  const listener = listen(settings, front);
  logFaultsAsJson();

  const admitted = (): Set<string> =>
    new Set(keys.all().flatMap((key) => (statusOf(key) === "active" ? key.name : [])));
  function makeRounds(): void {
    front.cutUnauthorised();
    endOrphanedTerminals(keys, users);
    common.team.evict();
    users.keepOnly(admitted());
    users.tidy();
  }
  makeRounds();
  const rounds = setInterval(makeRounds, ROUNDS_MS);
  const url = listener.url.origin;
  const metricsUrl = metrics && `${metrics.url}metrics`;
  const facts = { version: VERSION, pid: process.pid, runtimes, users: admitted().size };
  serverLog.info("listening", { url, metricsUrl, ...facts });
  if (admitted().size === 0) serverLog.warn("no-keys", { fix: "tangle serve keys create --name <name>" });

  async function stop(cause: string): Promise<void> {
    serverLog.info("stopping", { cause, openRequests: front.openCount });
    front.draining = true;
    await drain(front, users, settings.drainMs);
    clearInterval(rounds);
    metrics?.stop(true);
    await users.closeAll(cause);
    await Promise.race([listener.stop(), Bun.sleep(200)]);
    common[Symbol.dispose]();
    keys[Symbol.dispose]();
    lock?.release();
    serverLog.info("stopped");
  }
  return { url, stop };
}
