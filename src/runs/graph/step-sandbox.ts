// The sandbox that steps in sequence share. It can always be made again from a checkpoint.

import { createWriteStream } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { pipeline } from "node:stream/promises";
import type { CommandResult } from "../../api/graph/report.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import type { Context } from "../../engine/engine.ts";
import { readWorkspace, restoreWorkspace } from "../../engine/sandboxes/capture.ts";
import type { Guest } from "../../engine/sandboxes/guest.ts";
import { Job } from "../../engine/sandboxes/job.ts";
import { startServices } from "../../engine/sandboxes/services.ts";
import { findChanges, staysInOutline } from "../../engine/store/changes.ts";
import type { SandboxRecord, SessionRecord, StepProgress } from "../../engine/store/store.ts";
import { sessionFolder } from "../../engine/turns/agent-setup.ts";
import { conversationFolder, firstHeadOf, leftOutOf } from "./records.ts";

type StepSandboxRecord = SandboxRecord & { steps: StepProgress };

/** The fields of a run's sandbox before any step has it. */
export type BlankSandbox = Omit<StepSandboxRecord, "id" | "name" | "createdAt"> & { runId: string };

/** Runs a node's command. `unstarted` is the error of a service that it needs. */
export type StepCommand = (guest: Guest, unstarted: TangleError | undefined) => Promise<CommandResult>;

const MAX_CONVERSATION_BYTES = 1024 ** 3;

async function* limited(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let size = 0;
  for await (const chunk of bytes) {
    size += chunk.length;
    if (size > MAX_CONVERSATION_BYTES)
      throw new TangleError("LIMIT_EXCEEDED", "The agent's conversation is over 1 GiB");
    yield chunk;
  }
}

export class StepSandbox {
  /** Only the methods that take a signal stop with their step, so that what it left can still be saved. */
  constructor(
    private readonly context: Context,
    private readonly blank: BlankSandbox,
    private readonly key: string,
  ) {}

  /** Makes it if need be, and sets its files to a checkpoint and its agent's conversation to a saved one. */
  async prepare(signal: AbortSignal, changesId: string, conversationId?: string): Promise<SandboxRecord> {
    const context = { ...this.context, signal };
    const used = this.lookUp(this.key);
    const sandbox = used ?? this.create();
    try {
      await this.setFiles(context, sandbox, changesId);
    } catch (error) {
      if (!used || signal.aborted) throw error;
      // A step can leave its repository beyond repair.
      await this.release();
      return this.prepare(signal, changesId, conversationId);
    }
    if (conversationId)
      await context.pool.use(sandbox, context.caller, (guest) => this.restore(signal, sandbox, guest, conversationId));
    return sandbox;
  }

  /** The sandbox as an earlier attempt left it, with no turn running. */
  async reclaim(): Promise<StepSandboxRecord | undefined> {
    const sandbox = this.lookUp(this.key);
    if (sandbox) await this.context.turns.cancel(sandbox.id, "its run went on without it");
    return sandbox;
  }

  /** Its result is stored at once under the attempt's id, so that a kill before the checkpoint does not repeat it. */
  run(signal: AbortSignal, id: string, command: StepCommand): Promise<CommandResult> {
    const sandbox = this.find();
    return this.context.pool.use(sandbox, this.context.caller, async (guest) => {
      signal.throwIfAborted();
      const result = await command(guest, await startServices(guest, sandbox.template, signal));
      this.note(sandbox, { command: { id, result } });
      return result;
    });
  }

  /** With `sessionId`, that conversation is saved too. `midway` says that the step goes on. */
  async checkpoint(sessionId?: string, midway = false): Promise<{ changesId: string; conversationId?: string }> {
    const { context } = this;
    const { store } = context;
    const sandbox = this.find();
    return context.pool.use(sandbox, context.caller, async (guest) => {
      const before = findChanges(context, sandbox.steps.checkpoint);
      const isOutline = staysInOutline(before) || undefined;
      const { head, notes = [], ...received } = await readWorkspace(context, sandbox, guest, before, isOutline);
      // What was left out is this sandbox's, while any sandbox may be set to the checkpoint.
      if (notes.join() !== leftOutOf(store, sandbox.id).join()) {
        const changes = { ...received, notes, id: newId("chg") };
        store.changes.put({
          id: changes.id,
          sandboxId: sandbox.id,
          snapshot: before.snapshot,
          changes,
          head,
          isOutline,
        });
      }
      const isSame = before.changes.result === received.result && before.head === head;
      const id = isSame ? before.id : newId("chg");
      if (!isSame) {
        // Read again, as the run that keeps the checkpoints may have been deleted meanwhile.
        const { taken, ...shared } = findChanges(context, before.id);
        store.changes.put({ ...shared, id, head, isOutline, changes: { ...received, id } });
      }
      // The next step is not handed a repository that this one removed.
      const hasRepository = (await Job.shell(guest, "test -f .git/HEAD").wait(() => {}, context.signal)) === 0;
      this.note(sandbox, { checkpoint: id, clean: hasRepository && !midway });
      return { changesId: id, conversationId: sessionId && (await this.save(sandbox, guest, sessionId)) };
    });
  }

  /** Removes it, unless it has work that no checkpoint holds. */
  async release(): Promise<void> {
    const { store, pool, caller } = this.context;
    const sandbox = await this.reclaim();
    if (!sandbox) return;
    if (leftOutOf(store, sandbox.id).length === 0) return pool.remove(sandbox, caller);
    // Its key and its name are free again, and it stays until the run is deleted.
    store.sandboxes.update(sandbox.id, { name: sandbox.id, steps: { ...sandbox.steps, key: sandbox.id } });
    await pool.stop(sandbox.id, "its run went on without it");
  }

  /** Saves an agent's conversation, and gives its id. */
  private async save(sandbox: StepSandboxRecord, guest: Guest, sessionId: string): Promise<string> {
    const { store, home, signal } = this.context;
    const session = store.sessions.get(`${sandbox.id}/${sessionId}`);
    if (!session) throw new TangleError("NOT_FOUND", `Sandbox ${sandbox.name} has no session ${sessionId}`);
    const id = newId("cnv");
    const path = join(conversationFolder(home, this.blank.runId), id);
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await guest.ask({ op: "pack-home", path: sessionFolder(sessionId) }, signal, (stream) =>
      pipeline(limited(stream.bytes()), createWriteStream(`${path}.tar`)),
    );
    await Bun.write(`${path}.json`, JSON.stringify(session));
    return id;
  }

  /** A conversation's tar came from a sandbox, so it is only ever unpacked in one. */
  private async restore(signal: AbortSignal, sandbox: StepSandboxRecord, guest: Guest, id: string): Promise<void> {
    const { store, home } = this.context;
    const path = join(conversationFolder(home, this.blank.runId), id);
    if (!/^cnv_\w+$/.test(id) || !(await Bun.file(`${path}.json`).exists()))
      throw new TangleError("NOT_FOUND", `Run ${this.blank.runId} has no conversation ${id}`);
    const session: SessionRecord = await Bun.file(`${path}.json`).json();
    const clear = [posix.join(guest.layout.home, sessionFolder(session.sessionId))];
    await guest.ask({ op: "place-profile", clear }, signal, (stream) => stream.message());
    await guest.feed({ op: "unpack", into: "home" }, Bun.file(`${path}.tar`).stream(), signal);
    store.sessions.put({ ...session, id: `${sandbox.id}/${session.sessionId}`, sandboxId: sandbox.id });
  }

  private lookUp(key: string | undefined): StepSandboxRecord | undefined {
    const own = this.context.store.sandboxes.where("runId", this.blank.runId);
    return own.find((one): one is StepSandboxRecord => one.steps !== undefined && one.steps.key === key);
  }

  private find(): StepSandboxRecord {
    const sandbox = this.lookUp(this.key);
    if (sandbox) return sandbox;
    throw new TangleError("SANDBOX_LOST", `A sandbox of run ${this.blank.runId} was deleted while a step used it`);
  }

  /** The first step takes the sandbox that the run began with. */
  private create(): StepSandboxRecord {
    const { blank, key } = this;
    const unused = this.lookUp(undefined) ?? { ...blank, id: newId("sbx"), createdAt: new Date().toISOString() };
    const sandbox = { ...unused, name: `${blank.runId}-${key}`, steps: { ...unused.steps, key } };
    this.context.store.sandboxes.put(sandbox);
    return sandbox;
  }

  private note({ id, steps }: StepSandboxRecord, news: Partial<StepProgress>): void {
    this.context.store.sandboxes.update(id, { steps: Object.assign(steps, news) });
  }

  /** Ignored files stay, so that what earlier steps installed or built is still there. */
  private async setFiles(context: Context, sandbox: StepSandboxRecord, changesId: string): Promise<void> {
    const { pool, caller, signal } = context;
    const { clean, checkpoint } = sandbox.steps;
    this.note(sandbox, { clean: false });
    // Starting it shows whether its files are still there.
    if (clean && checkpoint === changesId) return pool.use(sandbox, caller, async () => {});
    // Nothing that an interrupted step started may go on writing.
    if (!clean) await pool.stop(sandbox.id, "its step starts again");
    const { snapshot, changes, head = changes.result } = findChanges(context, changesId);
    const restoring = { commit: changes.result, head: head === snapshot.base ? firstHeadOf(snapshot) : head };
    await pool.use(sandbox, caller, (guest) => restoreWorkspace(guest, sandbox, restoring, signal));
    this.note(sandbox, { checkpoint: changesId });
  }
}
