// Each session has a kernel for each language, for as long as its sandbox runs.
import { existsSync, rmSync } from "node:fs";
import { join, posix } from "node:path";
import type { CodeOutcome, CodeRequest } from "../../api/code.ts";
import { TangleError } from "../../base/errors.ts";
import { DEFAULTS } from "../../base/names.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import { inSeconds, withDeadline } from "../deadline.ts";
import type { SandboxContext } from "../engine.ts";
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

/** If a new kernel finds this file, an earlier one had state that is now lost. */
const markerOf = (pool: SandboxContext["pool"], sandbox: SandboxRecord, key: string): string =>
  join(pool.folderOf(sandbox.id), "kernels", Bun.hash(key).toString(36));

function startKernel(guest: Guest, sandboxId: string, info: KernelInfo): Kernel {
  const kernel = new Kernel(guest, PROGRAMS[info.language]);
  if (!running.has(sandboxId)) guest.closed.then(() => running.delete(sandboxId));
  running.set(sandboxId, (running.get(sandboxId) ?? new Map()).set(info.key, { ...info, kernel }));
  return kernel;
}

export function runCell(
  { pool, caller, signal }: SandboxContext,
  sandbox: SandboxRecord,
  request: CodeRequest,
  onOutput: OutputHandler,
): Promise<CodeOutcome> {
  const { sessionId, source, cwd, env, timeoutMs = DEFAULTS.execTimeoutMs } = request;
  const language = request.language === "typescript" ? "node" : request.language;
  const key = `${language}:${sessionId}`;
  const marker = markerOf(pool, sandbox, key);
  const expired = new TangleError("TIMEOUT", `The code did not finish in ${inSeconds(timeoutMs)}`, {
    cause: "its kernel was ended, and that state is gone",
    nextStep: "Allow longer with --timeout, or timeoutMs.",
  });

  async function run(guest: Guest, cut: AbortSignal): Promise<CodeOutcome> {
    const startedAt = Date.now();
    const cell = { source, env, cwd: cwd && posix.resolve(guest.layout.cwd, cwd) };
    const loader = request.language === "node" ? "js" : "ts";
    if (language === "node") cell.source = await exchange(guest, { op: "transpile", loader }, [source], cut);
    const notes: string[] = [];
    let kernel = running.get(sandbox.id)?.get(key)?.kernel;
    if (!kernel?.alive) {
      const cause = kernel ? "its kernel was ended" : "the sandbox was stopped";
      if (existsSync(marker)) notes.push(`This session's earlier ${language} state was lost when ${cause}.`);
      kernel = startKernel(guest, sandbox.id, { key, language, sessionId });
    }
    const reply = await kernel.run(cell, onOutput, cut);
    if (kernel.alive) await Bun.write(marker, "");
    else {
      rmSync(marker, { force: true });
      notes.push(`The ${language} kernel exited, so its state is gone.`);
    }
    return { ...reply, notes, durationMs: Date.now() - startedAt };
  }

  return oneAtATime(`kernel ${sandbox.id} ${key}`, () => {
    signal.throwIfAborted();
    return pool.use(sandbox, caller, (guest) => withDeadline(signal, timeoutMs, expired, (cut) => run(guest, cut)));
  });
}

export function listKernels({ id }: SandboxRecord): KernelInfo[] {
  return [...(running.get(id)?.values() ?? [])].flatMap(({ kernel, ...info }) => (kernel.alive ? [info] : []));
}

/** Ends a kernel; the next cell starts a new one. */
export async function restartKernel({ pool }: SandboxContext, sandbox: SandboxRecord, key: string): Promise<void> {
  const found = running.get(sandbox.id)?.get(key);
  if (!found) throw new TangleError("NOT_FOUND", `The sandbox has no kernel ${key}`);
  await found.kernel.stop();
  rmSync(markerOf(pool, sandbox, key), { force: true });
}
