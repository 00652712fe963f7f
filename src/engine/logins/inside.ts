// A login that has to enter the sandbox: which turn may renew it, and taking the new tokens back, which may be anything.
import { realpathSync } from "node:fs";
import { type Fields, fieldsOf } from "../../base/fields.ts";
import { logger } from "../../base/log.ts";
import { writePrivateFile } from "../../base/private-file.ts";
import type { LoginFile } from "../../channel/protocol.ts";
import type { Stream } from "../../channel/stream.ts";
import { parseFields, textOf } from "../../harnesses/fields.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { type InsideLogin, readDocument } from "./find.ts";

/** No spaces, so that an agent cannot take it for a command; nor the `!` and `$` that some expand. */
const TOKEN = /^\w[\w.~+/=:;,@|%-]{0,16383}$/;

/** A value worth hiding: not a date, and too long to turn up in ordinary text. */
const SECRET = /^(?!\d{4}-\d\d-\d\dT).{12}/;

const isGroup = (value: unknown): value is Fields => typeof value === "object" && !!value && !Array.isArray(value);

function isReplacement(old: unknown, value: unknown): boolean {
  if (typeof old === "number") return typeof value === "number" && value > 0 && value <= Number.MAX_SAFE_INTEGER;
  return typeof old === "string" && typeof value === "string" && (value === old || TOKEN.test(value));
}

/** `whole` with the renewable fields of `inSandbox` as `returned` has them; undefined if one is missing or malformed. */
function withRenewal(whole: Fields, inSandbox: Fields, returned: Fields, renewable: string[]): Fields | undefined {
  const result = { ...whole };
  for (const [name, old] of Object.entries(inSandbox)) {
    if (isGroup(old)) {
      result[name] = withRenewal(fieldsOf(whole[name]), old, fieldsOf(returned[name]), renewable);
      if (!result[name]) return undefined;
    } else if (renewable.includes(name) && old !== null) {
      if (!isReplacement(old, returned[name])) return undefined;
      result[name] = returned[name];
    }
  }
  return result;
}

function tokensIn(document: Fields, renewable: string[]): string[] {
  return Object.entries(document).flatMap(([name, value]) => {
    if (isGroup(value)) return tokensIn(value, renewable);
    return renewable.includes(name) && typeof value === "string" && SECRET.test(value) ? [value] : [];
  });
}

/** Saves a renewal of `inSandbox`, unless the user's login has moved on since. Returns what the sandbox now holds. */
function saveRenewal({ source, vendor }: InsideLogin, inSandbox: Fields, returned: Fields): Fields | undefined {
  const whole = readDocument(source);
  if (!Bun.deepEquals(vendor.take(whole)?.document, inSandbox)) return undefined;
  const renewed = withRenewal(whole, inSandbox, returned, vendor.renewable);
  if (!renewed || Bun.deepEquals(renewed, whole)) return undefined;
  // Write to the real path, so that a symlink into the user's dotfiles is not replaced.
  writePrivateFile(realpathSync(source), `${JSON.stringify(renewed, null, 2)}\n`);
  return vendor.take(renewed)?.document;
}

/** An agent renews before its first model call. One that has not by now is not going to. */
const RENEWAL_TIMEOUT_MS = 60_000;
const POLL_MS = 50;

const renewers = new Map<string, { since: number }>();

const isDue = ({ vendor, source }: InsideLogin): boolean =>
  (vendor.take(readDocument(source))?.renewAt ?? Number.POSITIVE_INFINITY) <= Date.now();

/**
 * A refresh token works once, so while a login is due for renewal one turn starts on it and the others wait.
 * Resolves when this turn may take the login. Dispose of the result when the turn has ended.
 */
export async function awaitRenewal(login: InsideLogin, signal: AbortSignal): Promise<Disposable | undefined> {
  const key = `${login.source}\0${login.vendor.name}`;
  for (; !login.token && isDue(login); await Bun.sleep(POLL_MS)) {
    signal.throwIfAborted();
    const renewer = renewers.get(key);
    if (renewer && Date.now() - renewer.since > RENEWAL_TIMEOUT_MS) break;
    if (renewer) continue;
    const claim = { since: Date.now() };
    renewers.set(key, claim);
    return { [Symbol.dispose]: () => void (renewers.get(key) === claim && renewers.delete(key)) };
  }
  // It has been renewed, so whoever finds it due next is a new renewer.
  if (!isDue(login)) renewers.delete(key);
  return undefined;
}

/** How soon a renewal by the user's own agent, outside any sandbox, is passed on. */
const HOST_POLL_MS = 250;
const GUEST_TIMEOUT_MS = 10_000;

const running = new Set<SyncedLoginFile>();

/** A login's file in one sandbox, kept in step with the user's in both directions. */
export class SyncedLoginFile {
  /** Somebody else renewed the login meanwhile, so this sandbox may have tried a spent token. */
  renewedElsewhere = false;
  private version = 0;
  private readonly stream: Stream;
  private poll?: Timer;
  private following?: Promise<void>;

  constructor(
    guest: Guest,
    path: string,
    private readonly login: InsideLogin,
    private inSandbox: Fields,
  ) {
    this.remember(inSandbox);
    this.stream = guest.open({ op: "login-file", path, content: JSON.stringify(inSandbox) });
  }

  /** Resolves once the file is in place. */
  async start(): Promise<void> {
    await this.withTimeout(this.stream.message());
    running.add(this);
    this.poll = setInterval(() => this.sendIfNewer(), HOST_POLL_MS);
    this.following = this.follow().catch((error) => {
      if (!this.stream.signal.aborted) logger.error(error);
    });
  }

  /** Saves any last renewal, and removes the file from the sandbox. */
  async end(): Promise<void> {
    clearInterval(this.poll);
    running.delete(this);
    this.stream.end();
    await this.withTimeout(this.following);
    this.stream.close();
    this.renewedElsewhere ||= this.newer() !== undefined;
  }

  private async withTimeout(answer: Promise<unknown> | undefined): Promise<void> {
    const timer = setTimeout(() => this.stream.close(), GUEST_TIMEOUT_MS);
    await Promise.resolve(answer).finally(() => clearTimeout(timer));
  }

  private remember(document: Fields): void {
    this.inSandbox = document;
    for (const token of tokensIn(document, this.login.vendor.renewable)) this.login.secrets.add(token);
  }

  private async follow(): Promise<void> {
    for (let packet = await this.stream.next(); packet; packet = await this.stream.next()) {
      const { version, content } = fieldsOf(packet.kind === "message" && packet.value);
      // Ignore a change to an older version: a newer login was sent while it was on its way.
      if (version !== this.version) continue;
      const renewed = saveRenewal(this.login, this.inSandbox, parseFields(textOf(content)));
      if (!renewed) continue;
      this.remember(renewed);
      for (const file of running) file.sendIfNewer();
    }
  }

  private newer(): Fields | undefined {
    const document = this.login.vendor.take(readDocument(this.login.source))?.document;
    return Bun.deepEquals(document, this.inSandbox) ? undefined : document;
  }

  private sendIfNewer(): void {
    const document = this.newer();
    if (!document) return;
    this.remember(document);
    this.renewedElsewhere = true;
    const file: LoginFile = { version: ++this.version, content: JSON.stringify(document) };
    this.stream.send(file).catch(() => {});
  }
}
