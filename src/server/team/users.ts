// Each user has an engine, a home and a database of their own, so no query can return another's work.

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Hono } from "hono/tiny";
import { type CallerEnv, ENGINE_IDLE_MS } from "../../base/local-engine.ts";
import { logger } from "../../base/log.ts";
import type { Engine } from "../../engine/engine.ts";
import { findLeftovers, freeUnusedFiles, removeLeftovers } from "../../engine/housekeeping.ts";
import { haltEngine, openEngine } from "../../engine/open.ts";
import { usualCapacity } from "../../engine/remote/quota-pool.ts";
import { HARNESSES } from "../../harnesses/registry.ts";
import { RUN_KINDS } from "../../runs/registry.ts";
import { Runs } from "../../runs/runs.ts";
import { createApp } from "../app.ts";
import { withAdviceForUsers } from "./advice.ts";
import type { Common } from "./common.ts";
import { serverLog } from "./log.ts";
import { prepareUserFolder, type ServerSettings, userFolder } from "./settings.ts";

export interface User {
  name: string;
  engine: Engine;
  runs: Runs;
  /** Holds every request to the rules for remote callers. It asks for no key. */
  app: Hono;
  /** What every request of theirs acts with. */
  caller: CallerEnv;
  tidiedAt: number;
  /** Set while files are being freed or the engine is closing. No request may start meanwhile. */
  pause?: Promise<void>;
}

/** A login would be readable in the sandbox, so each agent is made to look for its own where there is none. */
function withoutLogins(env: CallerEnv, home: string): CallerEnv {
  const caller = { ...env };
  for (const { login } of Object.values(HARNESSES)) {
    if (!login) continue;
    caller[login.variable] = join(home, "no-logins");
    if (login.token) delete caller[login.token.variable];
  }
  return caller;
}

/** The one place where a user's engine starts: when the server does, or else with their first request. */
function openUser(name: string, { rules, env }: ServerSettings, { team, quotaOf }: Common): User {
  const home = prepareUserFolder(rules.serverHome, name);
  const counts = { maxRunning: rules.maxSandboxes, maxSandboxes: usualCapacity(rules) };
  const engine = openEngine(home, { ...rules, ...counts, user: name, team }, quotaOf(name));
  const caller = withoutLogins(env, home);
  const runs = new Runs(engine, RUN_KINDS);
  const app = createApp(engine, runs, () => caller);
  return { name, engine, runs, app, caller, tidiedAt: 0 };
}

/** Goes on with what the last server left. */
async function takeOver({ engine, runs, caller }: User): Promise<void> {
  await runs.recover();
  engine.work.track(removeLeftovers(engine, findLeftovers(engine), { caller }));
  await runs.resumeWaiting(() => ({ caller }));
}

export class Users {
  private readonly open = new Map<string, User>();
  private readonly broken = new Set<string>();

  constructor(
    private readonly settings: ServerSettings,
    private readonly common: Common,
  ) {}

  get brokenCount(): number {
    return this.broken.size;
  }

  /** Only if it is running. */
  engineOf(name: string): Engine | undefined {
    return this.open.get(name)?.engine;
  }

  all(): User[] {
    return [...this.open.values()];
  }

  /** Calls `work` with the user's engine, in the same tick as seeing that nothing pauses it. */
  async use<T>(name: string, work: (user: User) => T | Promise<T>): Promise<T> {
    for (;;) {
      const user = this.open.get(name) ?? this.add(name);
      if (!user.pause) return work(user);
      await user.pause;
    }
  }

  /** Runs the engines of those with a working key and some state, and no others: nobody else's work may spend. */
  keepOnly(names: ReadonlySet<string>): void {
    for (const user of this.all()) {
      if (user.pause) continue;
      if (!names.has(user.name)) this.close(user, "its user has no working key");
      else if (!user.engine.store.isInPlace()) this.close(user, "its database was moved or removed");
    }
    for (const name of names) {
      if (this.open.has(name) || this.broken.has(name)) continue;
      try {
        if (existsSync(userFolder(this.settings.rules.serverHome, name))) this.add(name);
      } catch (thrown) {
        // One damaged database keeps nobody else out. Its user's requests try again, and are told why.
        this.broken.add(name);
        logger.error(thrown);
      }
    }
  }

  /** Frees the files of those who have worked since the last time and are now at rest. */
  tidy(): void {
    for (const user of this.all()) {
      const { count, lastActiveAt } = user.engine.work;
      const isDue = user.tidiedAt < lastActiveAt && Date.now() - lastActiveAt >= ENGINE_IDLE_MS;
      if (!isDue || count > 0 || user.pause) continue;
      user.tidiedAt = Date.now();
      this.during(user, () => freeUnusedFiles(user.engine));
    }
  }

  async closeAll(cause: string): Promise<void> {
    await Promise.all(this.all().map(({ pause }) => pause));
    await Promise.all(this.all().map((user) => this.close(user, cause)));
  }

  private add(name: string): User {
    try {
      const user = openUser(name, this.settings, this.common);
      this.open.set(name, user);
      this.broken.delete(name);
      this.during(user, () => takeOver(user));
      return user;
    } catch (thrown) {
      throw withAdviceForUsers(thrown);
    }
  }

  private close(user: User, cause: string): Promise<void> {
    return this.during(user, async () => {
      await haltEngine(user.engine, cause);
      this.open.delete(user.name);
      user.engine.store.close();
      serverLog.info("user.closed", { user: user.name, cause });
    });
  }

  private during(user: User, step: () => Promise<void>): Promise<void> {
    user.pause = step()
      .catch(logger.error)
      .finally(() => {
        user.pause = undefined;
      });
    return user.pause;
  }
}
