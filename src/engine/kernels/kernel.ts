import { addAbortListener } from "node:events";
import { CellReply } from "../../api/code.ts";
import { TangleError } from "../../base/errors.ts";
import { validate } from "../../base/validate.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { Job, type OutputHandler } from "../sandboxes/job.ts";
import type { Cell, KernelProgram } from "./programs.ts";

const MAX_REPLY_BYTES = 32 * 2 ** 20;

/** Splits a kernel's stream into a cell's output and the marker line that ends the cell, across any chunk boundary. */
export class CellOutput {
  /** Bytes that may be the start of the marker, as latin1. */
  private held = "";
  lastLine?: string;

  constructor(private readonly marker: string) {}

  /** Returns the bytes that cannot be part of the marker. */
  add(bytes: Uint8Array): Uint8Array {
    const text = this.held + Buffer.from(bytes).toString("latin1");
    let start = text.indexOf(this.marker);
    const end = start === -1 ? -1 : text.indexOf("\n", start);
    if (start === -1) {
      const nul = text.lastIndexOf("\0");
      start = nul !== -1 && this.marker.startsWith(text.slice(nul)) ? nul : text.length;
    }
    if (end !== -1) this.lastLine = Buffer.from(text.slice(start + this.marker.length, end), "latin1").toString();
    this.held = text.slice(end === -1 ? start : end + 1);
    if (this.held.length > MAX_REPLY_BYTES) throw new TangleError("LIMIT_EXCEEDED", "The code's result is too large");
    return Buffer.from(text.slice(0, start), "latin1");
  }
}

/** An interpreter that stays running in a sandbox. It takes one cell at a time. */
export class Kernel {
  alive = true;
  private readonly token = crypto.randomUUID();
  private readonly job: Job;
  /** Between cells there is nobody to give output to. */
  private cell?: { onOutput: OutputHandler; resolve(reply: unknown): void; reject(reason: unknown): void };

  constructor(
    guest: Guest,
    private readonly program: KernelProgram,
  ) {
    this.job = new Job(guest, { argv: [...program.argv, this.token], stdin: true, shell: true });
    // One promise handler serves all cells. A handler per cell would keep every result in memory until the kernel ends.
    this.job
      .wait((bytes, from) => this.cell?.onOutput(bytes, from), new AbortController().signal)
      .finally(() => (this.alive = false))
      .then(
        (exitCode) => this.cell?.resolve({ exitCode, results: [] }),
        (thrown) => this.cell?.reject(thrown),
      );
  }

  /** If `signal` aborts, the kernel is ended: nothing less stops every kind of code. */
  async run(cell: Cell, onOutput: OutputHandler, signal: AbortSignal): Promise<CellReply> {
    signal.throwIfAborted();
    const streams = { stdout: new CellOutput(`\0${this.token}`), stderr: new CellOutput(`\0${this.token}`) };
    const { promise, resolve, reject } = Promise.withResolvers<unknown>();
    using _listener = addAbortListener(signal, () => reject(signal.reason));
    const read: OutputHandler = async (bytes, from) => {
      const output = streams[from].add(bytes);
      if (output.length > 0) await onOutput(output, from);
      const { stdout, stderr } = streams;
      if (stdout.lastLine && stderr.lastLine !== undefined) resolve(JSON.parse(stdout.lastLine));
    };
    this.cell = { onOutput: read, resolve, reject };
    this.job.write(Buffer.from(this.program.encode(cell)));
    try {
      return validate(CellReply, await promise, "SANDBOX_LOST", "The kernel's answer is not valid");
    } catch (thrown) {
      await this.stop();
      throw thrown;
    } finally {
      this.cell = undefined;
    }
  }

  async stop(): Promise<void> {
    if (!this.alive) return;
    this.alive = false;
    await this.job.kill();
  }
}
