// The processes that were spawned in each sandbox. They are known only to this engine, as none outlives it.
import { constants } from "node:os";
import { posix } from "node:path";
import type { ProcessInfo, Spawned, SpawnRequest } from "../../api/process.ts";
import { TangleError } from "../../base/errors.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import { shellJoin } from "../../base/shell.ts";
import { inSeconds, withDeadline } from "../deadline.ts";
import type { Context } from "../engine.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { Job } from "../sandboxes/job.ts";
import { bufferOutput, withoutSecrets } from "../sandboxes/output.ts";
import type { SandboxRecord } from "../store/store.ts";
import { ProcessLog } from "./log.ts";

/** For each sandbox. The oldest that has ended makes room for a new one. */
const MAX_KNOWN = 100;

interface Process {
  info: ProcessInfo;
  log: ProcessLog;
  job: Job;
  /** For a request with an idempotency key. */
  replay?: { request: SpawnRequest; reply: Promise<Spawned> };
}

/** By sandbox, oldest first. */
const known = new Map<string, Set<Process>>();

const processesOf = ({ id }: SandboxRecord): Process[] => [...(known.get(id) ?? [])];

export const listProcesses = (sandbox: SandboxRecord): ProcessInfo[] => processesOf(sandbox).map(({ info }) => info);

/** A sandbox that was restarted gives out the same ids again, so this is the latest. */
export function findProcess(sandbox: SandboxRecord, pid: string): Process {
  const found = processesOf(sandbox).findLast(({ info }) => String(info.pid) === pid);
  if (found) return found;
  throw new TangleError("NOT_FOUND", `There is no process ${pid}`, { fix: `tangle process list ${sandbox.id}` });
}

function forget({ id }: SandboxRecord, process: Process): void {
  known.get(id)?.delete(process);
  if (known.get(id)?.size === 0) known.delete(id);
}

function makeRoom(sandbox: SandboxRecord): void {
  const all = processesOf(sandbox);
  if (all.length < MAX_KNOWN) return;
  const ended = all.find(({ info }) => !info.running);
  if (!ended) {
    throw new TangleError("CONCURRENT_LIMIT", `A sandbox runs at most ${MAX_KNOWN} spawned processes`, {
      fix: `tangle process list ${sandbox.id} --running`,
    });
  }
  forget(sandbox, ended);
}

async function start(guest: Guest, request: SpawnRequest): Promise<Process> {
  const { executable, args, shell, cwd = ".", env, inheritEnv, stdin } = request;
  const argv = shell ? [guest.shell, "-c", executable, guest.shell, ...args] : [executable, ...args];
  const job = new Job(guest, { argv, cwd, env, inheritEnv, stdin: stdin !== undefined, shell: true, announce: true });
  const pid = await job.started();
  if (stdin !== undefined) {
    job.write(Buffer.from(stdin)).catch(() => {});
    job.endInput();
  }
  const command = shell ? executable : shellJoin(argv);
  const state = { running: true, exitCode: null, startedAt: new Date().toISOString() };
  return { info: { pid, command, cwd: posix.resolve(guest.layout.cwd, cwd), ...state }, log: new ProcessLog(), job };
}

/** Resolves once it has started. Its sandbox then counts as in use until it ends. */
function launch(context: Context, sandbox: SandboxRecord, request: SpawnRequest): Promise<{ reply: Promise<Spawned> }> {
  const { blocking, timeoutMs, idempotencyKey, retentionMs } = request;
  const launched = Promise.withResolvers<{ reply: Promise<Spawned> }>();
  // A client that sent a key may come back for the result.
  const signal = blocking && !idempotencyKey ? context.signal : context.work.signal;
  const expired = new TangleError("PROCESS_TIMEOUT", `The process did not finish in ${inSeconds(timeoutMs)}`, {
    cause: "it was ended, with everything it started",
  });

  async function run(guest: Guest): Promise<void> {
    makeRoom(sandbox);
    const process = await start(guest, request);
    const { info, log, job } = process;
    known.set(sandbox.id, (known.get(sandbox.id) ?? new Set()).add(process));
    const output = blocking ? bufferOutput() : undefined;
    const writeLog = withoutSecrets(guest, (bytes, from) => log.write(bytes, from));
    const keep = (bytes: Uint8Array, from: "stdout" | "stderr"): void => {
      writeLog(bytes, from);
      output?.add(bytes, from);
    };
    const exited = withDeadline(signal, timeoutMs, expired, (cut) => job.wait(keep, cut));
    const { pid, command, startedAt } = info;
    const spawned = { pid, command, logsUrl: `/v1/sandboxes/${sandbox.id}/runtime/process/${pid}/logs` };
    const reply = output
      ? exited.then((exitCode) => ({
          ...spawned,
          exitCode,
          ...output.read(),
          durationMs: Date.now() - Date.parse(startedAt),
        }))
      : Promise.resolve(spawned);
    if (idempotencyKey) process.replay = { request, reply };
    launched.resolve({ reply });

    const ending = await exited.then(
      (exitCode) => ({ exitCode }),
      (thrown) => ({ exitCode: null, error: TangleError.from(thrown).toWire() }),
    );
    Object.assign(info, ending, { running: false, exitedAt: new Date().toISOString() });
    log.end(ending);
    setTimeout(forget, retentionMs, sandbox, process).unref();
  }

  context.work.track(context.pool.use(sandbox, context.caller, run)).catch(launched.reject);
  return launched.promise;
}

export async function spawnProcess(context: Context, sandbox: SandboxRecord, request: SpawnRequest): Promise<Spawned> {
  const key = request.idempotencyKey;
  const { reply } = await oneAtATime(`spawn ${sandbox.id}`, async () => {
    const earlier = key && processesOf(sandbox).find(({ replay }) => replay?.request.idempotencyKey === key)?.replay;
    if (!earlier) return launch(context, sandbox, request);
    if (Bun.deepEquals(earlier.request, request)) return earlier;
    throw new TangleError("CONFLICT", "That idempotencyKey was used for another request");
  });
  return reply;
}

/** From `SIGTERM`, `term` or `15`. */
export function signalNamed(given: string): string {
  const [name] =
    Object.entries(constants.signals).find(([name, number]) =>
      [name, name.slice("SIG".length), String(number)].includes(given.toUpperCase()),
    ) ?? [];
  if (name) return name;
  throw new TangleError("VALIDATION_ERROR", `There is no signal ${given}`, {
    nextStep: "Name one such as SIGTERM or SIGKILL.",
  });
}

/** Says whether anything got the signal. What a process has started may outlive it. */
export function signalProcess({ info, job }: Process, signal: string, tree: boolean): Promise<boolean> {
  return info.running ? job.signal(signal, tree) : job.signal(signal, tree).catch(() => false);
}
