import { messageOf, TangleError } from "../base/errors.ts";
import { decodeFrames, decodeJson, encodeFrame, encodeJson, type Frame, FrameType } from "./frames.ts";
import { Stream } from "./stream.ts";

// Limits on the memory that a misbehaving peer can make us use.
const MAX_STREAMS = 1024;
const MAX_BUFFERED_BYTES = 256 * 1024 * 1024;

/** The one duplex byte pipe between the engine and a guest. */
export interface Transport {
  incoming: AsyncIterable<Uint8Array>;
  write(bytes: Uint8Array): void;
}

/** Serves a stream that the other side opened. The stream closes when it returns, with its error if it throws. */
export type StreamHandler = (request: unknown, stream: Stream) => Promise<void>;

/** Many streams over one transport; either side may open them. */
export class Channel {
  /** Resolves when the transport has ended or broken the protocol. */
  readonly closed: Promise<void>;
  private readonly streams = new Map<number, Stream>();
  private nextId: number;
  private bufferedBytes = 0;
  private failure?: TangleError;

  constructor(
    private readonly transport: Transport,
    side: "engine" | "guest",
    private readonly handler: StreamHandler,
  ) {
    this.nextId = side === "engine" ? 1 : 2;
    this.closed = this.read();
  }

  open(request: unknown): Stream {
    if (this.failure) throw this.failure;
    const streamId = this.nextId;
    this.nextId += 2;
    this.transport.write(encodeFrame({ type: FrameType.open, streamId, payload: encodeJson(request) }));
    return this.register(streamId);
  }

  /** Fails every stream, now and later, with `reason`. The first reason stands. */
  fail(reason: TangleError): void {
    this.failure ??= reason;
    for (const stream of this.streams.values()) stream.abort(this.failure);
  }

  private async read(): Promise<void> {
    let cause = "its guest process ended, perhaps killed for using too much memory";
    try {
      for await (const frame of decodeFrames(this.transport.incoming)) {
        if (frame.type === FrameType.open) this.accept(frame);
        else this.streams.get(frame.streamId)?.receive(frame);
        if (this.bufferedBytes > MAX_BUFFERED_BYTES) throw new Error("it sent more than it was allowed to");
      }
    } catch (error) {
      // A driver may know better what became of the sandbox.
      if (error instanceof TangleError && error.code === "SANDBOX_LOST") this.fail(error);
      cause = messageOf(error);
    }
    const nextStep = "Its files are kept, and it starts again on its next use.";
    this.fail(new TangleError("SANDBOX_LOST", "The sandbox stopped unexpectedly", { cause, nextStep }));
  }

  private accept({ streamId, payload }: Frame): void {
    if (streamId % 2 === this.nextId % 2 || this.streams.has(streamId)) throw new Error("it reused a stream id");
    const request = decodeJson(payload);
    const stream = this.register(streamId);
    if (this.failure || this.streams.size > MAX_STREAMS) {
      stream.close(this.failure ?? new TangleError("CONCURRENT_LIMIT", "The sandbox has too many open connections"));
      return;
    }
    this.handler(request, stream).then(
      () => {
        stream.end();
        stream.close();
      },
      (error) => stream.close(TangleError.from(error)),
    );
  }

  private register(streamId: number): Stream {
    const stream = new Stream({
      send: (type, payload) => this.transport.write(encodeFrame({ type, streamId, payload })),
      buffered: (bytes) => {
        this.bufferedBytes += bytes;
      },
      forget: () => this.streams.delete(streamId),
    });
    this.streams.set(streamId, stream);
    return stream;
  }
}

/** A transport's `write` for a Bun sink. A broken pipe is noticed by the reading half. */
export function writeTo(sink: Bun.FileSink): Transport["write"] {
  const ignore = (): void => {};
  return (bytes) => {
    try {
      Promise.resolve(sink.write(bytes)).catch(ignore);
      Promise.resolve(sink.flush()).catch(ignore);
    } catch {}
  };
}
