// Each session has a kernel for each language, for as long as its sandbox runs.
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import type { CodeOutcome, CodeRequest } from "../../api/code.ts";
import { TangleError } from "../../base/errors.ts";
import { DEFAULTS } from "../../base/names.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import { inSeconds, withDeadline } from "../deadline.ts";
import type { Context } from "../engine.ts";
import { exchange } from "../sandboxes/exchange.ts";
import type { Guest } from "../sandboxes/guest.ts";
import type { OutputHandler } from "../sandboxes/job.ts";
import type { SandboxRecord } from "../store/store.ts";
import { Kernel } from "./kernel.ts";
import { PROGRAMS } from "./programs.ts";

export interface KernelInfo {
  key: string;
  language: keyof typeof PROGRAMS;
  sessionId: string;
}

const running = new Map<string, Map<string, KernelInfo & { kernel: Kernel }>>();

/** A marker file. If a new kernel finds it, an earlier one had state that is now lost. */
const traceOf = ({ pool }: Pick<Context, "pool">, sandbox: SandboxRecord, key: string): string =>
  join(pool.folderOf(sandbox.id), "kernels", Bun.hash(key).toString(36));

function startKernel(guest: Guest, sandboxId: string, info: KernelInfo): Kernel {
  const kernel = new Kernel(guest, PROGRAMS[info.language]);
  if (!running.has(sandboxId)) guest.closed.then(() => running.delete(sandboxId));
  running.set(sandboxId, (running.get(sandboxId) ?? new Map()).set(info.key, { ...info, kernel }));
  return kernel;
}

async function runInKernel(
  guest: Guest,
  sandboxId: string,
  info: KernelInfo,
  trace: string,
  { language, source, cwd, env }: CodeRequest,
  onOutput: OutputHandler,
  signal: AbortSignal,
): Promise<CodeOutcome> {
  const startedAt = Date.now();
  const cell = { source, env, cwd: cwd && posix.resolve(guest.layout.workspace, cwd) };
  if (info.language === "node")
    cell.source = await exchange(
      guest,
      { op: "transpile", loader: language === "node" ? "js" : "ts" },
      [source],
      signal,
    );
  const notes: string[] = [];
  let kernel = running.get(sandboxId)?.get(info.key)?.kernel;
  if (!kernel?.alive) {
    const cause = kernel ? "its kernel was ended" : "the sandbox was stopped";
    if (existsSync(trace)) notes.push(`This session's earlier ${info.language} state was lost when ${cause}.`);
    kernel = startKernel(guest, sandboxId, info);
  }
  const reply = await kernel.run(cell, onOutput, signal);
  if (kernel.alive) {
    mkdirSync(dirname(trace), { recursive: true });
    writeFileSync(trace, "");
  } else {
    rmSync(trace, { force: true });
    notes.push(`The ${info.language} kernel exited, so its state is gone.`);
  }
  return { ...reply, notes, durationMs: Date.now() - startedAt };
}

export function runCell(
  context: Context,
  sandbox: SandboxRecord,
  request: CodeRequest,
  onOutput: OutputHandler,
): Promise<CodeOutcome> {
  const { sessionId, timeoutMs = DEFAULTS.execTimeoutMs } = request;
  const language = request.language === "typescript" ? "node" : request.language;
  const info = { key: `${language}:${sessionId}`, language, sessionId };
  const trace = traceOf(context, sandbox, info.key);
  const expired = (): TangleError =>
    new TangleError("TIMEOUT", `The code did not finish in ${inSeconds(timeoutMs)}`, {
      cause: "its kernel was ended, and that state is gone",
      nextStep: "Allow longer with timeoutMs.",
    });
  return oneAtATime(`kernel ${sandbox.id} ${info.key}`, () => {
    context.signal.throwIfAborted();
    return context.pool.use(sandbox, context.caller, (guest) =>
      withDeadline(context.signal, timeoutMs, expired, (signal) =>
        runInKernel(guest, sandbox.id, info, trace, request, onOutput, signal),
      ),
    );
  });
}

export function listKernels({ id }: SandboxRecord): KernelInfo[] {
  return [...(running.get(id)?.values() ?? [])].flatMap(({ kernel, ...info }) => (kernel.alive ? [info] : []));
}

/** Ends a kernel; the next cell starts a new one. */
export async function restartKernel(context: Context, sandbox: SandboxRecord, key: string): Promise<void> {
  const found = running.get(sandbox.id)?.get(key);
  if (!found) throw new TangleError("NOT_FOUND", `The sandbox has no kernel ${key}`);
  await found.kernel.stop();
  rmSync(traceOf(context, sandbox, key), { force: true });
}
