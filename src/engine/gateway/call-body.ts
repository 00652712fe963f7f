// The bodies of the calls that sandboxes make to their gateways, each of which is held whole until it is answered.
import type { Stream } from "../../channel/stream.ts";
import { limitJsonValues } from "../json-size.ts";
import { MemoryBudget } from "../memory-budget.ts";
import type { ModelStream } from "./model-request.ts";

const MIB = 1024 * 1024;
/** Most of a conversation's calls are smaller, and never wait for another sandbox's. */
const SMALL_BYTES = MIB;
/** Room for the largest call and a few small ones. Below the shared total, so one sandbox cannot block the rest. */
const SANDBOX_BYTES = 80 * MIB;

const shared = new MemoryBudget(160 * MIB);

export const memoryForSandbox = (): MemoryBudget => new MemoryBudget(SANDBOX_BYTES);

/** The stream, whose `collect` first waits for room. Disposing of it gives the room back. */
export function withMemoryLimit(
  stream: Stream,
  contentLength: string | undefined,
  own: MemoryBudget,
): ModelStream & Disposable {
  const reserved = new Map<MemoryBudget, number>();

  async function reserve(budget: MemoryBudget, bytes: number): Promise<void> {
    await budget.reserve(bytes, stream.signal);
    reserved.set(budget, bytes);
  }

  function keepOnly(bytes: number): void {
    for (const [budget, before] of reserved) {
      reserved.set(budget, bytes);
      budget.release(before - bytes);
    }
  }

  async function collect(limitBytes: number): Promise<Buffer<ArrayBuffer> | undefined> {
    const expectedBytes = /^\d+$/.test(contentLength ?? "") ? Number(contentLength) : limitBytes;
    if (expectedBytes > limitBytes) return undefined;
    await reserve(own, expectedBytes);
    const countValues = limitJsonValues();
    const chunks: Uint8Array[] = [];
    let size = 0;
    for await (const chunk of stream.bytes()) {
      size += chunk.length;
      if (size > expectedBytes) return undefined;
      if (size > SMALL_BYTES && !reserved.has(shared)) await reserve(shared, expectedBytes);
      countValues(chunk);
      chunks.push(chunk);
    }
    keepOnly(size);
    return Buffer.concat(chunks);
  }

  return {
    collect,
    signal: stream.signal,
    close: (error) => stream.close(error),
    send: (message) => stream.send(message),
    write: (bytes) => stream.write(bytes),
    [Symbol.dispose]: () => keepOnly(0),
  };
}
