import { TangleError } from "../base/errors.ts";

/** A frame is its type (1 byte), stream id (4) and payload length (4), then the payload. */
const HEADER_BYTES = 9;
const MAX_PAYLOAD_BYTES = 16 * 1024 * 1024;

export const FrameType = {
  open: 1,
  data: 2,
  stderr: 3,
  message: 4,
  /** The sender has no more to say, but still listens. */
  end: 5,
  /** The stream is over both ways. The payload, if any, is an error. */
  close: 6,
  /** The receiver has consumed this many more bytes. */
  credit: 7,
} as const;
export type FrameType = (typeof FrameType)[keyof typeof FrameType];

export interface Frame {
  type: FrameType;
  streamId: number;
  payload: Uint8Array;
}

export function encodeFrame({ type, streamId, payload }: Frame): Uint8Array {
  if (payload.length > MAX_PAYLOAD_BYTES) {
    throw new TangleError("LIMIT_EXCEEDED", `A message to or from a sandbox is over ${MAX_PAYLOAD_BYTES >> 20} MiB`);
  }
  const frame = Buffer.allocUnsafe(HEADER_BYTES + payload.length);
  frame.writeUInt8(type, 0);
  frame.writeUInt32BE(streamId, 1);
  frame.writeUInt32BE(payload.length, 5);
  frame.set(payload, HEADER_BYTES);
  return frame;
}

/** Each whole frame, header included, of a stream in which a header of fixed size gives its payload's length. */
export async function* splitFrames(
  chunks: AsyncIterable<Uint8Array>,
  headerBytes: number,
  payloadLength: (header: Buffer) => number,
): AsyncGenerator<Buffer> {
  let waiting: Uint8Array[] = [];
  let waitingBytes = 0;
  let neededBytes = headerBytes;
  for await (const chunk of chunks) {
    waiting.push(chunk);
    waitingBytes += chunk.length;
    if (waitingBytes < neededBytes) continue;
    let rest = Buffer.concat(waiting);
    for (neededBytes = headerBytes; rest.length >= headerBytes; neededBytes = headerBytes) {
      neededBytes += payloadLength(rest);
      if (rest.length < neededBytes) break;
      yield rest.subarray(0, neededBytes);
      rest = rest.subarray(neededBytes);
    }
    waiting = [rest];
    waitingBytes = rest.length;
  }
}

function checkedLength(header: Buffer): number {
  const [type, length] = [header.readUInt8(0), header.readUInt32BE(5)];
  if (type >= FrameType.open && type <= FrameType.credit && length <= MAX_PAYLOAD_BYTES) return length;
  throw new Error("the channel carried something that is not a frame");
}

/** Throws on anything that is not a frame: the other end may be a hostile sandbox. */
export async function* decodeFrames(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Frame> {
  for await (const frame of splitFrames(chunks, HEADER_BYTES, checkedLength)) {
    yield { type: frame[0] as FrameType, streamId: frame.readUInt32BE(1), payload: frame.subarray(HEADER_BYTES) };
  }
}

export const encodeJson = (value: unknown): Uint8Array => Buffer.from(JSON.stringify(value));
export const decodeJson = (payload: Uint8Array): unknown => JSON.parse(new TextDecoder().decode(payload));
