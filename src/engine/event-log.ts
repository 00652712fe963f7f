import { addAbortListener } from "node:events";
import { appendFileSync, closeSync, existsSync, fstatSync, mkdirSync, openSync, readSync } from "node:fs";
import { dirname } from "node:path";
import { giveWay } from "../base/give-way.ts";
import { JsonLines } from "../base/json-lines.ts";

const READ_BYTES = 64 * 1024;
/** A reader that is further behind than this is doing bulk work. */
const EVENTS_AT_ONCE = 32;

/** Events on disk: their writer never waits for a slow reader, and any number can replay or follow it. */
export class EventLog<Event> {
  private fd?: number;
  /** Once a write has failed the log refuses more, since they would hide the gap. */
  private failure?: unknown;
  private grown = Promise.withResolvers<void>();

  constructor(private readonly path: string) {}

  /** Starts it afresh, or with `"a"` goes on with it. Readers wait for more until `close`. */
  open(flags: "w" | "a" = "w"): this {
    mkdirSync(dirname(this.path), { recursive: true });
    this.fd = openSync(this.path, flags, 0o600);
    // A kill or a full disk may have cut the last line.
    if (this.end > 0) appendFileSync(this.fd, "\n");
    return this;
  }

  /** While it is open, the offset of the next event. */
  get end(): number {
    return this.fd === undefined ? 0 : fstatSync(this.fd).size;
  }

  /** It survives a kill as soon as this returns. */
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

  /** After a failure, given here or from a write, readers get that error instead of a normal end. */
  close(failure?: unknown): void {
    this.failure ??= failure;
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
    this.wake();
  }

  /** The events from `offset` to the present end, each with the offset of the next. */
  *read(offset = 0): Generator<[Event, number]> {
    if (!existsSync(this.path)) return;
    const fd = openSync(this.path, "r");
    const lines = new JsonLines();
    try {
      for (let position = offset; ; ) {
        const buffer = Buffer.allocUnsafe(READ_BYTES);
        let chunk = buffer.subarray(0, readSync(fd, buffer, 0, READ_BYTES, position));
        if (chunk.length === 0) return;
        while (chunk.length > 0) {
          const length = chunk.indexOf("\n") + 1 || chunk.length;
          position += length;
          for (const event of lines.feed(chunk.subarray(0, length))) yield [event as Event, position];
          chunk = chunk.subarray(length);
        }
      }
    } finally {
      closeSync(fd);
    }
  }

  /** As `read`, and then what is added until it is closed or `signal` aborts. */
  async *followFrom(offset: number, signal?: AbortSignal): AsyncGenerator<[Event, number]> {
    using _listener = signal && addAbortListener(signal, () => this.wake());
    for (let next = offset; !signal?.aborted; ) {
      const [grown, isOpen] = [this.grown.promise, this.fd !== undefined];
      let count = 0;
      for (const entry of this.read(next)) {
        next = entry[1];
        yield entry;
        if (++count % EVENTS_AT_ONCE === 0) await giveWay();
      }
      if (isOpen) await grown;
      else if (this.failure) throw this.failure;
      else return;
    }
  }

  async *follow(): AsyncGenerator<Event> {
    for await (const [event] of this.followFrom(0)) yield event;
  }

  private wake(): void {
    this.grown.resolve();
    this.grown = Promise.withResolvers<void>();
  }
}
