import { mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { messageOf, TangleError } from "../base/errors.ts";
import { endTree, JOB_VARIABLE, members } from "../base/process-tree.ts";
import { tryRead } from "../base/try-read.ts";
import type { Exit, SignalJob, Spawn, Started, TerminalSize } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";
import { beforeFirst, undoLater } from "./housekeeping.ts";
import { type Child, spawnOnPipes, spawnOnSockets, spawnOnTerminal } from "./stdio.ts";

/** Time for an agent to save its conversation after SIGTERM. */
const KILL_GRACE_MS = 1000;
/** A background process may hold the output open after its command has exited: silence this long is the end. */
const QUIET_MS = 50;
/** More than the kernel and Bun together can have buffered when the command exited. */
const MAX_BYTES_AFTER_EXIT = 4 * 1024 * 1024;
const MAX_WAIT_AFTER_EXIT_MS = 500;

/** Forwards output until it ends or, after the process has exited, until all that it wrote itself has surely been read. */
function forward(child: Child, kind: "data" | "stderr", stream: Stream): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>();
  let state: "running" | "exited" | "done" = "running";
  let writing = false;
  let bytesAfterExit = 0;
  let waitedAfterExit = 0;
  let waitingSince = 0;
  let quiet: Timer | undefined;
  const finish = (): void => {
    state = "done";
    clearTimeout(quiet);
    resolve();
  };
  const awaitQuiet = (): void => {
    if (state !== "exited" || writing) return;
    waitingSince = performance.now();
    if (bytesAfterExit > MAX_BYTES_AFTER_EXIT || waitedAfterExit > MAX_WAIT_AFTER_EXIT_MS) finish();
    // The second timer lets a pending read run first, in case the machine stalled past the first.
    else quiet = setTimeout(() => (quiet = setTimeout(finish, 1)), QUIET_MS);
  };
  const pump = async (): Promise<void> => {
    for await (const bytes of kind === "data" ? child.stdout : child.stderr) {
      // Still read, so that a server left in the background does not die of a broken pipe.
      if (state === "done") continue;
      clearTimeout(quiet);
      if (state === "exited") {
        bytesAfterExit += bytes.length;
        waitedAfterExit += performance.now() - waitingSince;
      }
      writing = true;
      await stream.write(bytes, kind).catch(finish);
      writing = false;
      awaitQuiet();
    }
  };
  pump().then(finish, finish);
  child.exited.then(() => {
    if (state === "running") state = "exited";
    awaitQuiet();
  });
  return promise;
}

async function feed({ stdin, resize }: Child, stream: Stream): Promise<void> {
  if (!stdin) return;
  let open = true;
  try {
    for (let packet = await stream.next(); packet; packet = await stream.next()) {
      if (packet.kind === "message") resize?.(packet.value as TerminalSize);
      else if (open) await stdin.write(packet.bytes).catch(() => (open = false));
    }
  } finally {
    await stdin.end();
  }
}

async function start(request: Spawn, job: string): Promise<Child> {
  const { cwd, stdin } = request;
  const [name = "", ...args] = request.argv;
  if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) {
    throw new TangleError("VALIDATION_ERROR", `The sandbox has no folder ${cwd}`);
  }
  const program = Bun.which(name, { PATH: request.env.PATH, cwd });
  if (!program) throw new TangleError("NOT_FOUND", `The sandbox has no program named ${name}`);
  for (const [path, content] of Object.entries(request.files ?? {})) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, content);
  }
  const launch = { argv: [program, ...args], cwd, stdin, env: { ...request.env, PWD: cwd, [JOB_VARIABLE]: job } };
  try {
    if (request.terminal) return spawnOnTerminal(launch, request.terminal);
    return request.shell ? await spawnOnPipes(launch) : spawnOnSockets(launch);
  } catch (error) {
    throw new TangleError("INVALID_STATE", `${name} could not be started in the sandbox`, { cause: messageOf(error) });
  }
}

/** When memory runs out, the kernel should kill a job before the guest, the engine or the user's own programs. */
function offerToMemoryKiller(pid: number): void {
  try {
    writeFileSync(`/proc/${pid}/oom_score_adj`, "500");
  } catch {
    // It has ended, or this is not Linux.
  }
}

/** The processes that the engine has asked this guest to run. */
export class Jobs {
  private readonly running = new Map<string, () => Promise<void>>();
  /** By job, until its first process exits: after that the id may be another's. */
  private readonly pids = new Map<string, number>();

  constructor(
    private readonly guestId: string,
    private readonly beforeExit: () => Promise<void>,
  ) {}

  async spawn(request: Spawn, stream: Stream): Promise<void> {
    const job = `${this.guestId}/${request.jobId}/`;
    const tidy = request.housekeeping && undoLater(request.housekeeping);
    const starting = start(request, job);
    let ending: Promise<void> | undefined;
    const end = (): Promise<void> => {
      ending ??= starting.then(
        ({ pid }) => endTree({ job, leader: pid }, KILL_GRACE_MS),
        () => {},
      );
      return ending;
    };
    this.running.set(request.jobId, end);
    stream.signal.addEventListener("abort", end);
    try {
      const child = await starting;
      offerToMemoryKiller(child.pid);
      this.pids.set(request.jobId, child.pid);
      void child.exited.then(() => this.pids.delete(request.jobId));
      if (request.announce) await stream.send({ pid: child.pid } satisfies Started);
      if (request.service) child.exited = (await import("./listening.ts")).untilReady(child.pid, child.exited);
      if (tidy) child.stdout = beforeFirst(child.stdout, tidy);
      feed(child, stream).catch(() => {});
      const output = Promise.all([forward(child, "data", stream), forward(child, "stderr", stream)]);
      const exitCode = await child.exited;
      await (request.shell ? ending : end());
      await output;
      tidy?.();
      await this.beforeExit();
      await stream.send({ exitCode } satisfies Exit);
    } finally {
      stream.signal.removeEventListener("abort", end);
      await ending;
      tidy?.();
      this.running.delete(request.jobId);
    }
  }

  async kill(jobId: string): Promise<void> {
    await this.running.get(jobId)?.();
  }

  signal({ jobId, signal, tree }: SignalJob): boolean {
    const leader = this.pids.get(jobId);
    const pids = tree ? [...members({ job: `${this.guestId}/${jobId}/`, leader })] : leader ? [leader] : [];
    return pids.filter((pid) => tryRead(() => process.kill(pid, signal))).length > 0;
  }

  killAll(): Promise<void> {
    return endTree({ job: `${this.guestId}/` }, 0);
  }
}
