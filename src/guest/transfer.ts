// The sandbox's end of uploads and downloads.
import { accessSync, constants, createReadStream, mkdirSync, renameSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { TangleError } from "../base/errors.ts";
import { tryRead } from "../base/try-read.ts";
import type { Download, Layout, Upload, UploadEnd } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";
import { packTree, unpackTree } from "../workspace/tree/archive.ts";
import { childOf, namePaths, onDisk } from "../workspace/tree/paths.ts";
import { fileTarget, receiveFile, stageIn } from "../workspace/tree/staging.ts";
import { namesIn, statAt, walkTree } from "../workspace/tree/walk.ts";
import { atPath, sizeOf } from "./file-path.ts";

const CHUNK_BYTES = 256 * 1024;

/** The paths to move so that `to` holds all that `from` does. Throws, before any move, if a file and a folder collide. */
function* pathsToMove(from: string, to: string, folder = ""): Generator<string> {
  for (const path of namesIn(from, folder).map((name) => childOf(folder, name))) {
    const [isFolder, existing] = [statAt(from, path)?.isDirectory(), statAt(to, path)];
    if (existing && existing.isDirectory() !== isFolder)
      throw new TangleError("CONFLICT", `${to}/${path} is a folder on only one side`, { nextStep: "Remove it first." });
    if (existing && isFolder) yield* pathsToMove(from, to, path);
    else yield path;
  }
}

async function receiveFolder(tar: AsyncIterable<Uint8Array>, target: string): Promise<void> {
  const existing = statSync(target, { throwIfNoEntry: false });
  if (existing && !existing.isDirectory()) throw new TangleError("CONFLICT", `${target} is not a folder`);
  // An existing folder may be a mount of its own, which nothing can be renamed into.
  await using staging = stageIn(existing ? target : dirname(target));
  await unpackTree(tar, staging.path);
  mkdirSync(target, { recursive: true });
  for (const path of [...pathsToMove(staging.path, target)])
    renameSync(onDisk(staging.path, path), onDisk(target, path));
}

export function serveUpload(request: Upload, stream: Stream, layout: Layout): Promise<void> {
  const received = { size: 0, sha256: "" };

  /** Ends without an error only when all has come, and is what the sender says it sent. */
  async function* checkedBytes(): AsyncGenerator<Uint8Array> {
    await stream.send("ready");
    const hasher = new Bun.SHA256();
    let packet = await stream.next();
    for (; packet && packet.kind !== "message"; packet = await stream.next()) {
      hasher.update(packet.bytes);
      received.size += packet.bytes.length;
      yield packet.bytes;
    }
    if (!packet) throw new TangleError("CANCELLED", "The upload was not committed");
    received.sha256 = hasher.digest("hex");
    const { totalBytes = received.size, sha256 = received.sha256 } = packet.value as UploadEnd;
    if (totalBytes === received.size && sha256 === received.sha256) return;
    throw new TangleError("CONFLICT", "The upload is not what was announced, so it was dropped", {
      cause: `${received.size} bytes came, with the SHA-256 ${received.sha256}`,
    });
  }

  return atPath("write", request.path, layout, async (given) => {
    const path = request.archive ? given : fileTarget(given, request.name, request.path.endsWith("/"));
    await (request.archive ? receiveFolder(checkedBytes(), path) : receiveFile(checkedBytes(), path, request.mode));
    await stream.send({ path, ...received });
  });
}

async function checkFolder(root: string): Promise<void> {
  if (!statSync(root).isDirectory()) throw new TangleError("VALIDATION_ERROR", `${root} is not a folder`);
  for await (const { path, stats } of walkTree(root)) {
    const needed = stats.isDirectory() ? constants.R_OK | constants.X_OK : constants.R_OK;
    const isReadable = (): boolean => accessSync(onDisk(root, path), needed) ?? true;
    if (stats.isSymbolicLink() || tryRead(isReadable) || !statAt(root, path)) continue;
    const nextStep = "Make it readable with chmod, or download another folder.";
    throw new TangleError("FORBIDDEN", `${namePaths([path])} in ${root} cannot be read`, { nextStep });
  }
}

export function serveDownload(request: Download, stream: Stream, layout: Layout): Promise<void> {
  return atPath("read", request.path, layout, async (path) => {
    if (!request.archive) {
      // Reading a byte first turns an unreadable file into a refusal, rather than a cut reply.
      const firstByte = Bun.file(path).slice(0, Math.min(1, await sizeOf(path)));
      await firstByte.bytes();
    } else await checkFolder(path);
    await stream.send("ready");
    await stream.writeAll(request.archive ? packTree(path) : createReadStream(path, { highWaterMark: CHUNK_BYTES }));
  });
}
