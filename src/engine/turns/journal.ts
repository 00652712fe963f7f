import { appendFileSync, closeSync, mkdirSync, openSync, readSync } from "node:fs";
import { dirname } from "node:path";
import { JsonLines } from "../../contract/json-lines.ts";

const READ_BYTES = 64 * 1024;

/** Events on disk: their writer never waits for a slow reader, and any number can replay or follow it. */
export class Journal<Event> {
  private fd?: number;
  private grown = Promise.withResolvers<void>();

  constructor(private readonly path: string) {}

  /** Starts it afresh. Readers wait for more until `close`. */
  open(): this {
    mkdirSync(dirname(this.path), { recursive: true });
    this.fd = openSync(this.path, "w");
    return this;
  }

  append(event: Event): void {
    if (this.fd === undefined) return;
    appendFileSync(this.fd, `${JSON.stringify(event)}\n`);
    this.wake();
  }

  close(): void {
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
        else if (this.fd === undefined) return;
        else await this.grown.promise;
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
