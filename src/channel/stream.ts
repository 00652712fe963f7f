import { TangleError, type WireError } from "../base/errors.ts";
import { giveWay } from "../base/give-way.ts";
import { decodeJson, encodeJson, type Frame, FrameType } from "./frames.ts";

/** How far a sender may run ahead of the reader. This is what keeps memory bounded whatever the output's size. */
const WINDOW_BYTES = 512 * 1024;
const CHUNK_BYTES = 64 * 1024;
/** Counted for every frame, so that a flood of empty ones is bounded too. */
const FRAME_COST = 64;
/** With more than this waiting, a stream is bulk work. A quiet one never queues behind those. */
const BULK_BYTES = 4096;
const NOTHING = new Uint8Array();

export type Packet = { kind: "data" | "stderr"; bytes: Uint8Array } | { kind: "message"; value: unknown };

interface Link {
  send(type: FrameType, payload: Uint8Array): void;
  /** Reports bytes that wait for the reader (positive) or have been read (negative). */
  buffered(bytes: number): void;
  forget(): void;
}

const cost = (payload: Uint8Array): number => payload.length + FRAME_COST;

/** One conversation on a channel: ordered packets each way, with backpressure. */
export class Stream {
  private readonly inbox: Frame[] = [];
  private readonly closing = new AbortController();
  private changed = Promise.withResolvers<void>();
  private credit = WINDOW_BYTES;
  private consumed = 0;
  private peerEnded = false;

  constructor(private readonly link: Link) {}

  /** Aborts when either side closes the stream. */
  get signal(): AbortSignal {
    return this.closing.signal;
  }

  async write(bytes: Uint8Array, kind: "data" | "stderr" = "data"): Promise<void> {
    for (let offset = 0; offset < bytes.length; offset += CHUNK_BYTES) {
      await this.sendWithCredit(FrameType[kind], bytes.subarray(offset, offset + CHUNK_BYTES));
    }
  }

  /** Writes everything, then ends this side. */
  async writeAll(chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<void> {
    for await (const chunk of chunks) await this.write(chunk);
    this.end();
  }

  /** As `writeAll`, for a value that may be too large for a message. */
  writeJson(value: unknown): Promise<void> {
    return this.writeAll([encodeJson(value)]);
  }

  send(message: unknown): Promise<void> {
    return this.sendWithCredit(FrameType.message, encodeJson(message));
  }

  end(): void {
    if (!this.signal.aborted) this.link.send(FrameType.end, NOTHING);
  }

  /** Ends both directions. The other side still reads what was sent, then gets `error` unless `end` came first. */
  close(error?: TangleError): void {
    if (this.signal.aborted) return;
    this.link.send(FrameType.close, error ? encodeJson(error.toWire()) : NOTHING);
    this.abort(error);
  }

  async next(): Promise<Packet | undefined> {
    while (this.inbox.length === 0) {
      if (this.peerEnded) return undefined;
      this.signal.throwIfAborted();
      await this.changed.promise;
    }
    const { type, payload } = this.inbox.shift() as Frame;
    this.acknowledge(cost(payload));
    if (payload.length + this.inbox.length * FRAME_COST > BULK_BYTES) await giveWay();
    if (type === FrameType.message) return { kind: "message", value: decodeJson(payload) };
    return { kind: type === FrameType.stderr ? "stderr" : "data", bytes: payload };
  }

  async message(): Promise<unknown> {
    const packet = await this.next();
    if (packet?.kind !== "message") throw new TangleError("SANDBOX_LOST", "The sandbox gave no answer");
    return packet.value;
  }

  async *bytes(): AsyncGenerator<Uint8Array> {
    for (let packet = await this.next(); packet; packet = await this.next()) {
      if (packet.kind === "data") yield packet.bytes;
    }
  }

  /** All the data that the other side sends, or nothing if that is over `limitBytes`. */
  async collect(limitBytes: number): Promise<Buffer<ArrayBuffer> | undefined> {
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of this.bytes()) {
      size += chunk.length;
      if (size > limitBytes) return undefined;
      chunks.push(chunk);
    }
    return Buffer.concat(chunks);
  }

  /** All the data that the other side sends, with no limit: only for a guest, which trusts its engine. */
  async text(): Promise<string> {
    return Buffer.concat(await Array.fromAsync(this.bytes())).toString();
  }

  /** For the channel: takes a frame from the other side. */
  receive(frame: Frame): void {
    if (frame.type === FrameType.close) {
      this.abort(frame.payload.length > 0 ? TangleError.fromWire(decodeJson(frame.payload) as WireError) : undefined);
    } else if (frame.type === FrameType.credit) {
      this.credit += Number(decodeJson(frame.payload));
    } else if (frame.type === FrameType.end) {
      this.peerEnded = true;
    } else {
      this.inbox.push(frame);
      this.link.buffered(cost(frame.payload));
    }
    this.wake();
  }

  /** For the channel: ends the stream without telling the other side. */
  abort(error = new TangleError("CANCELLED", "The stream was closed")): void {
    if (this.signal.aborted) return;
    this.link.buffered(-this.inbox.reduce((sum, frame) => sum + cost(frame.payload), 0));
    this.link.forget();
    this.closing.abort(error);
    this.wake();
  }

  private acknowledge(bytes: number): void {
    if (this.signal.aborted) return;
    this.link.buffered(-bytes);
    this.consumed += bytes;
    if (this.consumed < WINDOW_BYTES / 4) return;
    this.link.send(FrameType.credit, encodeJson(this.consumed));
    this.consumed = 0;
  }

  private async sendWithCredit(type: FrameType, payload: Uint8Array): Promise<void> {
    while (this.credit <= 0 && !this.signal.aborted) await this.changed.promise;
    this.signal.throwIfAborted();
    this.credit -= cost(payload);
    this.link.send(type, payload);
  }

  private wake(): void {
    this.changed.resolve();
    this.changed = Promise.withResolvers<void>();
  }
}
