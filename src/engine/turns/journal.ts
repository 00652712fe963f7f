import { appendFileSync, closeSync, mkdirSync, openSync, readSync } from "node:fs";
import { dirname } from "node:path";
import { JsonLines } from "../../base/json-lines.ts";

const READ_BYTES = 64 * 1024;

/** Events on disk: their writer never waits for a slow reader, and any number can replay or follow it. */
export class Journal<Event> {
  private fd?: number;
  /** After a write that failed, a later one would hide the gap. */
  private failure?: unknown;
  private grown = Promise.withResolvers<void>();

  constructor(private readonly path: string) {}

  /** Starts it afresh. Readers wait for more until `close`. */
  open(): this {
    mkdirSync(dirname(this.path), { recursive: true, mode: 0o700 });
    this.fd = openSync(this.path, "w");
    return this;
  }

  append(event: Event): void {
    if (this.fd === undefined) return;
    if (this.failure) throw this.failure;
    try {
      appendFileSync(this.fd, `${JSON.stringify(event)}\n`);
    } catch (thrown) {
      this.failure = thrown;
      throw thrown;
    }
    this.wake();
  }

  /** With a failure, or after a write that failed, readers get that in place of the end. */
  close(failure?: unknown): void {
    this.failure ??= failure;
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
    this.wake();
  }

  async *follow(): AsyncGenerator<Event> {
    const fd = openSync(this.path, "r");
    const lines = new JsonLines();
    try {
      for (;;) {
        const chunk = Buffer.allocUnsafe(READ_BYTES);
        const size = readSync(fd, chunk);
        if (size > 0) yield* lines.feed(chunk.subarray(0, size)) as Event[];
        else if (this.fd !== undefined) await this.grown.promise;
        else if (this.failure) throw this.failure;
        else return;
      }
    } finally {
      closeSync(fd);
    }
  }

  private wake(): void {
    this.grown.resolve();
    this.grown = Promise.withResolvers<void>();
  }
}
