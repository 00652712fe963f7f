import type { ExecRequest } from "../../api/exec.ts";
import { TangleError } from "../../base/errors.ts";
import { DEFAULTS } from "../../base/names.ts";
import { inSeconds, withDeadline } from "../deadline.ts";
import type { SandboxContext } from "../engine.ts";
import type { SandboxRecord } from "../store/store.ts";
import { Job, type OutputHandler } from "./job.ts";
import { startServices } from "./services.ts";

/** Commands whose stdin is open, by `<sandboxId>/<commandId>`. */
export const listening = new Map<string, Job>();

export function runCommand(
  { pool, caller, signal }: SandboxContext,
  sandbox: SandboxRecord,
  { command, timeout = DEFAULTS.execTimeoutMs, services, ...options }: ExecRequest,
  onOutput: OutputHandler,
  onStart?: (commandId: string) => void,
): Promise<number> {
  const expired = new TangleError("TIMEOUT", `The command did not finish in ${inSeconds(timeout)}`, {
    cause: "it was ended, with everything it started",
    nextStep: "Allow longer with --timeout.",
  });
  return pool.use(sandbox, caller, async (guest) => {
    const unstarted = services && (await startServices(guest, sandbox.template, signal));
    if (unstarted) throw unstarted;
    const job = Job.shell(guest, command, options);
    const key = `${sandbox.id}/${job.id}`;
    if (options.stdin) listening.set(key, job);
    onStart?.(job.id);
    try {
      return await withDeadline(signal, timeout, expired, (cut) => job.wait(onOutput, cut));
    } finally {
      listening.delete(key);
    }
  });
}
