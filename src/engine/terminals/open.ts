import type { RunningTerminal, TerminalSize } from "../../api/terminal.ts";
import { usageOf } from "../../api/usage.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import type { Context } from "../engine.ts";
import type { Guest } from "../sandboxes/guest.ts";
import type { JobOptions } from "../sandboxes/job.ts";
import type { ExecutionRecord, SandboxRecord } from "../store/store.ts";
import { Console } from "./console.ts";
import { registerTerminal } from "./index.ts";
import { share } from "./link.ts";
import { describeExited, type TerminalExecution } from "./sessions.ts";

/** What the owner of a terminal has to work with. */
export interface OpenTerminal {
  console: Console;
  execution: ExecutionRecord;
  /** Aborts when the terminal is to end. */
  signal: AbortSignal;
  warn(message: string): void;
  fail(failure: TangleError): void;
  /** Runs the terminal's program, and resolves to its exit code. */
  run(guest: Guest, job: JobOptions): Promise<number>;
}

type Terms = Pick<RunningTerminal, "sessionId" | "harness"> & { sandbox: SandboxRecord; size: TerminalSize };

/** Resolves once `work` has started its program. The terminal then lives on, apart from the request, until it ends. */
export function openTerminal(
  { store, work: engineWork, remote, origin }: Pick<Context, "store" | "work" | "remote" | "origin">,
  { sandbox, sessionId, harness, size }: Terms,
  work: (terminal: OpenTerminal) => Promise<unknown>,
): Promise<RunningTerminal> {
  const opening = { harness, startedAt: new Date().toISOString(), warnings: [] as string[] };
  const identity = { sandboxId: sandbox.id, sessionId, incarnationId: newId("term"), ...opening };
  const console = new Console(size);
  const link = share(console, identity, sandbox.name, remote && (remote.publicUrl ?? origin));
  const status: RunningTerminal = { state: "running", ...identity, streamUrl: link.streamUrl, webUrl: link.webUrl };
  const execution: TerminalExecution = {
    ...{ id: identity.incarnationId, sandboxId: sandbox.id, sessionId, status: "running" },
    ...{ response: "", usage: usageOf(), costUsd: 0, terminal: opening },
  };
  store.executions.put(execution);
  const started = Promise.withResolvers<RunningTerminal>();
  const stop = new AbortController();
  let exitCode: number | undefined;
  const terminal: OpenTerminal = {
    console,
    execution,
    signal: AbortSignal.any([stop.signal, engineWork.signal]),
    warn: (message) => void (opening.warnings.includes(message) || opening.warnings.push(message)),
    fail: (failure) => stop.abort(failure),
    async run(guest, job) {
      started.resolve(status);
      exitCode = await console.run(guest, job, terminal.signal);
      return exitCode;
    },
  };

  async function live(): Promise<void> {
    using _link = link;
    using _registration = registerTerminal({
      ...identity,
      status,
      console,
      end(reason) {
        stop.abort(reason);
        return ended;
      },
    });
    const error = await work(terminal).then(() => undefined, TangleError.from);
    started.reject(error);
    const cutShort = error?.code === "SANDBOX_LOST" ? "lost" : "stopped";
    const reason = exitCode === undefined ? cutShort : "exited";
    execution.terminal.ending = { reason, exitCode, error: error?.toWire() };
    execution.status = exitCode === 0 ? "completed" : "failed";
    store.executions.update(execution.id, execution);
    console.close(describeExited(execution));
  }

  const ended = engineWork.track(live());
  return started.promise;
}

export function openShell(context: Context, sandbox: SandboxRecord, size: TerminalSize): Promise<RunningTerminal> {
  return openTerminal(context, { sandbox, sessionId: newId("sh"), size }, ({ run }) =>
    context.pool.use(sandbox, context.caller, (guest) => run(guest, { argv: [guest.shell, "-i"] })),
  );
}
