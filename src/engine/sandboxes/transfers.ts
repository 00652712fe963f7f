// Files on their way into and out of a sandbox. Each is one stream to its guest, and is never held whole.
import { MAX_PART_BYTES, type UploadCommit, Uploaded, type UploadRequest } from "../../api/files.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import { validate } from "../../base/validate.ts";
import type { RequestOf } from "../../channel/protocol.ts";
import type { Stream } from "../../channel/stream.ts";
import type { Context, SandboxContext } from "../engine.ts";
import type { SandboxRecord } from "../store/store.ts";

const MAX_SILENCE_MS = 5 * 60_000;
const MAX_OPEN_UPLOADS = 64;

interface Upload {
  sandboxId: string;
  stream: Stream;
  announced: UploadCommit;
  lastPart?: { number: number; hash: string };
  silence: Timer;
  /** Forgets it, and has the guest drop what has not been committed. */
  end(): void;
}

const uploads = new Map<string, Upload>();

/** Resolves to the upload's id. It keeps its sandbox running until it is committed, abandoned or silent for too long. */
export function beginUpload(
  { pool, caller, work }: Context,
  sandbox: SandboxRecord,
  { totalBytes, sha256, ...request }: UploadRequest,
): Promise<string> {
  const open = [...uploads.values()].filter(({ sandboxId }) => sandboxId === sandbox.id);
  if (open.length >= MAX_OPEN_UPLOADS)
    throw new TangleError("CONCURRENT_LIMIT", `A sandbox takes ${MAX_OPEN_UPLOADS} uploads at once`);
  const id = newId("upl");
  const begun = Promise.withResolvers<string>();
  const lasting = pool.use(sandbox, caller, (guest) =>
    guest.ask({ op: "upload", ...request }, work.signal, async (stream) => {
      await stream.message();
      const { promise: ended, resolve: end } = Promise.withResolvers<void>();
      const silence = setTimeout(end, MAX_SILENCE_MS);
      uploads.set(id, { sandboxId: sandbox.id, stream, announced: { totalBytes, sha256 }, silence, end });
      work.signal.addEventListener("abort", () => end(), { signal: stream.signal });
      begun.resolve(id);
      await ended;
      clearTimeout(silence);
      uploads.delete(id);
    }),
  );
  lasting.catch(begun.reject);
  return begun.promise;
}

function findUpload(sandbox: SandboxRecord, id: string): Upload {
  const upload = uploads.get(id);
  if (upload?.sandboxId === sandbox.id) return upload;
  throw new TangleError("NOT_FOUND", `There is no upload ${id}`, {
    cause: `one ends after ${MAX_SILENCE_MS / 60_000} minutes with no part`,
    nextStep: "Begin again.",
  });
}

/** A part is read whole before any of it is passed on, so one that is cut can be sent again. */
async function readPart(body: AsyncIterable<Uint8Array>): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body) {
    size += chunk.length;
    if (size > MAX_PART_BYTES)
      throw new TangleError("LIMIT_EXCEEDED", `A part may have at most ${MAX_PART_BYTES / 2 ** 20} MiB`);
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export function addPart(
  sandbox: SandboxRecord,
  id: string,
  number: number,
  body: AsyncIterable<Uint8Array>,
): Promise<void> {
  return oneAtATime(`upload ${id}`, async () => {
    const upload = findUpload(sandbox, id);
    const bytes = await readPart(body);
    const part = { number, hash: Bun.SHA256.hash(bytes, "hex") };
    upload.silence.refresh();
    // Its answer was lost on the way.
    if (Bun.deepEquals(part, upload.lastPart)) return;
    const expected = upload.lastPart ? [upload.lastPart.number + 1] : [0, 1];
    if (!expected.includes(number))
      throw new TangleError("CONFLICT", "Parts must come in order", { cause: `the next is ${expected.join(" or ")}` });
    upload.lastPart = part;
    await upload.stream.write(bytes).catch((thrown) => {
      upload.end();
      throw thrown;
    });
  });
}

export function commitUpload(sandbox: SandboxRecord, id: string, commit: UploadCommit): Promise<Uploaded> {
  return oneAtATime(`upload ${id}`, async () => {
    const { stream, announced, end } = findUpload(sandbox, id);
    for (const field of ["totalBytes", "sha256"] as const) {
      if (commit[field] !== undefined && commit[field] !== (announced[field] ?? commit[field]))
        throw new TangleError("CONFLICT", `${field} is not what the upload began with`);
    }
    try {
      await stream.send({ ...announced, ...commit });
      return validate(Uploaded, await stream.message(), "SANDBOX_LOST", "The sandbox's answer is not valid");
    } finally {
      end();
    }
  });
}

export const abandonUpload = (sandbox: SandboxRecord, id: string): void => findUpload(sandbox, id).end();

/** Resolves once the guest has opened the path, so that a missing one is an ordinary error. */
export function download(
  { pool, caller, signal }: SandboxContext,
  sandbox: SandboxRecord,
  request: RequestOf<"download">,
): Promise<ReadableStream<Uint8Array>> {
  const opened = Promise.withResolvers<ReadableStream<Uint8Array>>();
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>();
  const writer = writable.getWriter();
  const sending = pool.use(sandbox, caller, (guest) =>
    guest.ask({ op: "download", ...request }, signal, async (stream) => {
      await stream.message();
      opened.resolve(readable);
      for await (const bytes of stream.bytes()) await writer.write(bytes);
      await writer.close();
    }),
  );
  sending.catch((thrown) => {
    opened.reject(thrown);
    writer.abort(thrown).catch(() => {});
  });
  return opened.promise;
}
