import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { logger } from "../../base/log.ts";
import { Channel } from "../../channel/channel.ts";
import type { GuestRequest, HelloReply, Layout } from "../../channel/protocol.ts";
import type { Stream } from "../../channel/stream.ts";
import type { Driver, Feed, SandboxSpec, StartedGuest } from "../../drivers/driver.ts";
import type { Breach, Limits, Watch } from "../../limits/watch.ts";
import { foldersToCopy } from "../../workspace/snapshot/layers.ts";
import { Gateway } from "../gateway/gateway.ts";
import type { SandboxSecrets } from "../secrets/granted.ts";
import { proxyVariables, userEnvironment } from "./environment.ts";
import { followGuestWatch, watchFromEngine } from "./limits.ts";

const HELLO_TIMEOUT_MS = 60_000;
/** A guest that does not answer must not hold up its own stop. One that has work to save gets longer. */
const ANSWER_TIMEOUT_MS = 5000;
const SAVE_TIMEOUT_MS = 60_000;

async function fill(layers: string[], feed: Feed): Promise<void> {
  const { packTrees } = await import("../../workspace/tree/archive.ts");
  for (const part of ["workspace", "home"] as const) {
    const parts = foldersToCopy(layers, part);
    if (parts.length > 0) await feed({ op: "unpack", into: part }, packTrees(parts));
  }
  await feed({ op: "mark-filled" }, new Blob().stream());
}

/** Called just before a sandbox is stopped for going over a limit. Returns the error that its work fails with. */
type BreachHandler = (breach: Breach, limits: Limits) => TangleError;

/** The engine's side of a running sandbox: the channel to the guest process in it, and the gateway that serves it. */
export class Guest {
  readonly layout: Layout & { cwd: string };
  readonly warnings: string[];
  /** Those of them that say which of the user's settings did not come along. */
  missedSettings: string[] = [];
  /** Set once the guest has said hello. */
  env: Record<string, string> = {};
  /** The values that it has of the user's secrets, by their variables. */
  secrets: Record<string, string> = {};
  modelUrl = "";
  shell = "";
  /** Those in force, once it has started. */
  limits?: Limits;
  private readonly channel: Channel;
  private watch?: Watch;
  private breach?: TangleError;
  private isNearMemoryLimit = false;
  private stopping?: Promise<void>;

  private constructor(
    private readonly started: StartedGuest,
    readonly gateway: Gateway,
    private readonly onBreach: BreachHandler,
    workdir = "",
  ) {
    this.layout = { ...started.layout, cwd: join(started.layout.workspace, workdir) };
    this.warnings = [...started.warnings];
    const transport = { ...started.transport, incoming: this.incoming() };
    this.channel = new Channel(transport, "engine", (request, stream) => gateway.serve(request, stream));
    void this.channel.closed.then(() => gateway.close());
  }

  static async start(
    driver: Driver,
    spec: SandboxSpec,
    { env, secrets }: { env: Record<string, string>; secrets: SandboxSecrets },
    caller: CallerEnv,
    onBreach: BreachHandler,
  ): Promise<Guest> {
    const guestId = newId("guest");
    const started = await driver.start(spec, caller, guestId);
    const user = await userEnvironment(driver, spec, started, caller, secrets.tied);
    const guest = new Guest(started, new Gateway(spec.network, caller, user.registries), onBreach, spec.workdir);
    const { layout } = guest;
    try {
      const hello = { op: "hello", layout, guestId, egress: driver.isolatesNetwork } as const;
      const reply = await guest.ask(hello, AbortSignal.timeout(HELLO_TIMEOUT_MS), (stream) => stream.message());
      const { modelPort, proxyPort, shell } = reply as HelloReply;
      guest.shell = String(shell);
      guest.modelUrl = `http://127.0.0.1:${Number(modelPort)}`;
      const usual = { HOME: layout.home, USER: "agent", LANG: "C.UTF-8" };
      guest.env = {
        ...usual,
        ...started.env,
        ...user.env,
        ...proxyVariables(proxyPort, user.env.MAVEN_OPTS),
        ...env,
        ...secrets.env,
      };
      guest.secrets = secrets.inside;
    } catch {
      await started.stop();
      throw new TangleError("RUNTIME_UNAVAILABLE", `The ${driver.id} runtime could not start the sandbox`, {
        cause: await started.diagnose(),
        fix: "tangle doctor",
      });
    }
    try {
      if (started.onFilled) {
        const feed: Feed = (request, bytes) => guest.feed(request, bytes, new AbortController().signal);
        await fill(spec.layers, feed);
        await started.onFilled(feed);
      }
      const unfurnished =
        user.furnish &&
        (await guest.ask(user.furnish, AbortSignal.timeout(HELLO_TIMEOUT_MS), (stream) => stream.message()));
      guest.missedSettings = user.warnings;
      guest.warnings.push(...user.warnings, ...(Array.isArray(unfurnished) ? unfurnished.map(String) : []));
      guest.limits = await guest.watchLimits(spec);
      return guest;
    } catch (error) {
      await started.stop();
      throw error;
    }
  }

  /** Resolves when the guest has gone, whoever ended it. */
  get closed(): Promise<void> {
    return this.channel.closed;
  }

  open(request: GuestRequest): Stream {
    const stream = this.channel.open(request);
    this.watch?.during(stream.signal);
    return stream;
  }

  /** Throws if the sandbox has gone over a limit. */
  async checkLimits(): Promise<void> {
    await this.watch?.check();
    if (this.breach) throw this.breach;
  }

  /** Runs one conversation with the guest, cut short by `signal`. */
  async ask<T>(request: GuestRequest, signal: AbortSignal, talk: (stream: Stream) => Promise<T>): Promise<T> {
    signal.throwIfAborted();
    const stream = this.open(request);
    signal.addEventListener("abort", () => stream.close(TangleError.from(signal.reason)), { signal: stream.signal });
    try {
      return await talk(stream);
    } finally {
      stream.close();
    }
  }

  /** Sends the guest a stream of bytes, and waits until it has dealt with them. */
  feed(request: GuestRequest, bytes: AsyncIterable<Uint8Array>, signal: AbortSignal): Promise<void> {
    return this.ask(request, signal, async (stream) => {
      // A guest that needs no more closes early; whether it succeeded is in its answer.
      await stream.writeAll(bytes).catch((error) => {
        if (!stream.signal.aborted) throw error;
      });
      await stream.next();
    });
  }

  /** Those of `names` that are on the sandbox's PATH. */
  async findPrograms(names: string[], signal: AbortSignal): Promise<string[]> {
    const request = { op: "which", names, path: this.env.PATH ?? "" } as const;
    const found = await this.ask(request, signal, (stream) => stream.message());
    return names.filter((name) => Array.isArray(found) && found.includes(name));
  }

  /** Before a stop, which empties `/tmp`: has the guest commit the files of worktrees there. Never fails. */
  async saveWorktrees(excluded: string[]): Promise<void> {
    const giveUp = new AbortController();
    let timer = setTimeout(() => giveUp.abort(), ANSWER_TIMEOUT_MS);
    await this.ask({ op: "save-worktrees", excluded }, giveUp.signal, async (stream) => {
      if (!(await stream.message())) return;
      clearTimeout(timer);
      timer = setTimeout(() => giveUp.abort(), SAVE_TIMEOUT_MS);
      await stream.next();
    }).catch(() => {});
    clearTimeout(timer);
  }

  /** Ends everything in it. Work in progress fails with `reason`. */
  stop(reason: TangleError): Promise<void> {
    this.watch?.close();
    this.channel.fail(reason);
    this.stopping ??= this.started.stop();
    return this.stopping;
  }

  private async watchLimits(spec: SandboxSpec): Promise<Limits> {
    const { memoryMB, diskGB } = spec.resources;
    const fail = (breach: Breach): void => this.failFor(breach);
    this.watch = this.started.footprint && watchFromEngine(this.started.footprint(), spec, fail);
    if (this.watch) return this.watch.limits;
    const stream = this.open({ op: "watch", memoryMB, diskGB, leastDiskGB: spec.leastDiskGB });
    return followGuestWatch(stream, fail, (isNear) => (this.isNearMemoryLimit = isNear));
  }

  private failFor(breach: Breach): void {
    if (this.stopping || !this.limits) return;
    this.breach = this.onBreach(breach, this.limits);
    this.stop(this.breach).catch(logger.error);
  }

  /** The kernel may kill the guest itself for lack of memory, which must not be mistaken for a lost sandbox. */
  private async *incoming(): AsyncGenerator<Uint8Array> {
    try {
      yield* this.started.transport.incoming;
    } finally {
      this.watch?.checkKills();
      if (!this.stopping && (await this.started.ranOutOfMemory?.(this.isNearMemoryLimit)))
        this.failFor({ resource: "memory" });
    }
  }
}
