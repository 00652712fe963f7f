// Keeping a bounded part of what a process in a sandbox prints.
import type { ExecResult } from "../../api/exec.ts";
import { formsOf, holdBack, maskForms } from "../../base/mask.ts";
import { Tail } from "../../base/tail.ts";
import type { Guest } from "./guest.ts";
import { Job, type OutputHandler } from "./job.ts";

const BUFFERED_OUTPUT_BYTES = 8 * 1024 * 1024;

export const lastLines = (output: string, count = 15): string => output.trim().split("\n").slice(-count).join("\n");

/** Keeps the end of each stream, for a reply that is not streamed. */
export function bufferOutput(limitBytes: number = BUFFERED_OUTPUT_BYTES): {
  add: OutputHandler;
  read(): Omit<ExecResult, "exitCode">;
} {
  const [stdout, stderr] = [new Tail(limitBytes), new Tail(limitBytes)];
  return {
    add: (bytes, from) => (from === "stdout" ? stdout : stderr).add(bytes),
    read: () => ({
      stdout: stdout.text(),
      stderr: stderr.text(),
      truncated: stdout.truncated || stderr.truncated || undefined,
    }),
  };
}

/** Waits for a short command, and keeps the end of what it prints. */
export async function outputOf(job: Job, limitBytes: number, timeoutMs: number): Promise<ExecResult> {
  const output = bufferOutput(limitBytes);
  const exitCode = await job.wait(output.add, AbortSignal.timeout(timeoutMs));
  return { exitCode, ...output.read() };
}

/** Past this, output is kept only as a tail: it is stored with the turn, and nobody reads gigabytes of it. */
const MAX_SHOWN_BYTES = 8 * 1024 * 1024;
const TAIL_BYTES = 16 * 1024;

interface ScriptOptions {
  env?: Record<string, string>;
  service?: boolean;
  onStdout?(bytes: Uint8Array): Promise<void>;
}

/** A set-up command, a service or a check, whose stdout and stderr are shown together. */
export class Script {
  private readonly tail = new Tail(TAIL_BYTES);
  private readonly decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
  private shownBytes = 0;

  constructor(
    readonly command: string,
    private readonly show: (text: string) => void | Promise<void>,
  ) {}

  get output(): string {
    return this.tail.text();
  }

  run(guest: Guest, signal: AbortSignal, { env, service, onStdout }: ScriptOptions = {}): Promise<number> {
    // CI makes test runners run once instead of watching, and installers not ask.
    const job = Job.shell(guest, this.command, { env: { CI: guest.env.CI ?? "1", ...env }, service });
    return job.wait(
      withoutSecrets(guest, async (bytes, from) => {
        this.tail.add(bytes);
        if (from === "stdout") await onStdout?.(bytes);
        if (this.shownBytes > MAX_SHOWN_BYTES) return;
        this.shownBytes += bytes.length;
        const notice = this.shownBytes > MAX_SHOWN_BYTES ? "\n[further output is not shown]\n" : "";
        await this.show(this.decoders[from].decode(bytes, { stream: true }) + notice);
      }),
      signal,
    );
  }
}

/** For output that is stored. An end that may be the start of a secret waits for more, and is lost if none comes. */
export function withoutSecrets({ secrets }: Guest, onOutput: OutputHandler): OutputHandler {
  const forms = formsOf(Object.values(secrets)).map((form) => Buffer.from(form).toString("latin1"));
  if (forms.length === 0) return onOutput;
  const held = { stdout: "", stderr: "" };
  return (bytes, from) => {
    const [shown, rest] = holdBack(maskForms(held[from] + Buffer.from(bytes).toString("latin1"), forms), forms);
    held[from] = rest;
    return onOutput(Buffer.from(shown, "latin1"), from);
  };
}
