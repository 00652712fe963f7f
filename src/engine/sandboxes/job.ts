import { posix } from "node:path";
import type { TerminalSize } from "../../api/terminal.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import type { Exit, Spawn, Started } from "../../channel/protocol.ts";
import type { Stream } from "../../channel/stream.ts";
import type { Guest } from "./guest.ts";

/** A guest that cannot end a job in this long is itself stuck or tampered with. */
const KILL_TIMEOUT_MS = 15_000;

export type OutputHandler = (bytes: Uint8Array, from: "stdout" | "stderr") => void | Promise<void>;
export type JobOptions = Pick<Spawn, "argv"> &
  Partial<
    Pick<Spawn, "cwd" | "env" | "files" | "stdin" | "shell" | "terminal" | "service" | "housekeeping" | "announce">
  > & {
    /** False: it gets only `env`, and none of the sandbox's variables. */
    inheritEnv?: boolean;
  };

/** One process, and all that it starts, in a sandbox. */
export class Job {
  readonly id = newId("cmd");
  private readonly stream: Stream;
  private input: Promise<void> = Promise.resolve();
  private killing?: Promise<void>;

  constructor(
    private readonly guest: Guest,
    { cwd = ".", env, stdin = false, shell = false, inheritEnv = true, ...rest }: JobOptions,
  ) {
    const place = { cwd: posix.resolve(guest.layout.cwd, cwd), env: { ...(inheritEnv && guest.env), ...env } };
    this.stream = guest.open({ op: "spawn", jobId: this.id, stdin, shell, ...place, ...rest });
  }

  static shell(guest: Guest, script: string, options: Omit<JobOptions, "argv"> = {}): Job {
    return new Job(guest, { ...options, argv: [guest.shell, "-c", script], shell: true });
  }

  /** Its process id in the sandbox. Call it once, before `wait`, on a job that has `announce`. */
  async started(): Promise<number> {
    const pid = ((await this.stream.message()) as Started | null)?.pid;
    if (Number.isSafeInteger(pid)) return pid as number;
    this.stream.close();
    throw new TangleError("SANDBOX_LOST", "The sandbox gave no process id");
  }

  /** Says whether any process was there to get the signal. */
  async signal(signal: string, tree: boolean): Promise<boolean> {
    const request = { op: "signal", jobId: this.id, signal, tree } as const;
    return (await this.guest.ask(request, AbortSignal.timeout(KILL_TIMEOUT_MS), (stream) => stream.message())) === true;
  }

  /** It fails only if the process has exited, which `wait` reports, so the caller may ignore the result. */
  write(bytes: Uint8Array): Promise<void> {
    return this.inOrder(() => this.stream.write(bytes));
  }

  resize(size: TerminalSize): Promise<void> {
    return this.inOrder(() => this.stream.send(size));
  }

  endInput(): void {
    this.inOrder(() => this.stream.end());
  }

  /** Resolves when the whole process tree is gone. */
  kill(): Promise<void> {
    const untilDone = async (stream: Stream): Promise<void> => void (await stream.next());
    const lost = new TangleError("SANDBOX_LOST", "The sandbox stopped answering, so it was stopped");
    this.killing ??= this.guest
      .ask({ op: "kill", jobId: this.id }, AbortSignal.timeout(KILL_TIMEOUT_MS), untilDone)
      .catch(() => this.guest.stop(lost));
    return this.killing;
  }

  /** Hands over output until the exit code is known. If `signal` aborts, ends the tree and then throws its reason. */
  async wait(onOutput: OutputHandler, signal: AbortSignal): Promise<number> {
    const kill = (): void => void this.kill();
    signal.addEventListener("abort", kill);
    if (signal.aborted) kill();
    try {
      let packet = await this.stream.next();
      for (; packet && packet.kind !== "message"; packet = await this.stream.next()) {
        await onOutput(packet.bytes, packet.kind === "data" ? "stdout" : "stderr");
      }
      const exitCode = (packet?.value as Exit | undefined)?.exitCode;
      if (!Number.isInteger(exitCode)) throw new TangleError("SANDBOX_LOST", "The sandbox gave no exit code");
      await this.guest.checkLimits();
      return exitCode as number;
    } finally {
      signal.removeEventListener("abort", kill);
      await this.killing;
      this.stream.close();
      signal.throwIfAborted();
    }
  }

  private inOrder(step: () => void | Promise<void>): Promise<void> {
    const sent = this.input.then(step);
    this.input = sent.catch(() => {});
    return sent;
  }
}
