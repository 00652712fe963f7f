// Copying files and folders into and out of a sandbox, as streams.
import { createReadStream, readdirSync, renameSync, statSync } from "node:fs";
import { basename, dirname, posix, resolve } from "node:path";
import { errnoOf, messageOf, TangleError } from "../base/errors.ts";
import { packTree, unpackTree } from "../workspace/tree/archive.ts";
import { isGitName, nameOf, onDisk } from "../workspace/tree/paths.ts";
import { removeTree } from "../workspace/tree/remove.ts";
import { fileTarget, receiveFile, stageIn } from "../workspace/tree/staging.ts";
import { namesIn, walkTree } from "../workspace/tree/walk.ts";
import { call, callRaw } from "./call.ts";
import type { Client } from "./client.ts";
import { locatePath } from "./files.ts";

const SESSION = "/v1/sandboxes/{id}/runtime/fs/upload-session";
const PART_BYTES = 4 * 2 ** 20;
const ABANDON_PATIENCE_MS = 2000;
/** A tar ends with two empty blocks. */
const TAR_END = Buffer.alloc(1024);

type Bytes = AsyncIterable<Uint8Array>;

export interface Transferred {
  success: true;
  localPath: string;
  remotePath: string;
  /** For a folder, that of its tar. */
  size: number;
}

/** Words what the system refuses on this side. */
const localFailure =
  (what: string) =>
  (thrown: unknown): never => {
    if (thrown instanceof TangleError || !errnoOf(thrown)) throw thrown;
    throw new TangleError(errnoOf(thrown) === "ENOENT" ? "NOT_FOUND" : "INVALID_STATE", what, {
      cause: messageOf(thrown),
    });
  };

async function* inParts(bytes: Bytes): AsyncGenerator<Uint8Array> {
  let held: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of bytes) {
    held.push(chunk);
    size += chunk.length;
    if (size < PART_BYTES) continue;
    yield Buffer.concat(held);
    [held, size] = [[], 0];
  }
  if (size > 0) yield Buffer.concat(held);
}

async function send(client: Client, box: string, localPath: string, path: string): Promise<Transferred> {
  const stats = statSync(localPath);
  const archive = stats.isDirectory();
  const { id } = await locatePath(client, box, path);
  const body = archive ? { path, archive } : { path, name: basename(localPath), mode: stats.mode & 0o777 };
  const { uploadId } = (await call(client, `POST ${SESSION}`, { params: { id }, body })).data;
  const params = { id, uploadId };
  try {
    const hasher = new Bun.SHA256();
    const headers = { "content-type": "application/octet-stream" };
    let count = 0;
    for await (const part of inParts(archive ? packTree(localPath) : createReadStream(localPath))) {
      hasher.update(part);
      await call(client, `PUT ${SESSION}/{uploadId}/parts/{n}`, {
        params: { ...params, n: `${count++}` },
        body: part,
        headers,
      });
    }
    const commit = { params, body: { sha256: hasher.digest("hex") } };
    const { data } = await call(client, `POST ${SESSION}/{uploadId}/commit`, commit);
    return { success: true, localPath, remotePath: data.path, size: data.size };
  } catch (thrown) {
    const signal = AbortSignal.timeout(ABANDON_PATIENCE_MS);
    await call(client, `DELETE ${SESSION}/{uploadId}`, { params, signal }).catch(() => {});
    throw thrown;
  }
}

export const upload = (client: Client, box: string, local: string, remote: string): Promise<Transferred> =>
  send(client, box, resolve(local), remote).catch(localFailure(`Cannot read ${local}`));

/** A file's bytes or a folder's tar. It ends with an error unless all of it has come. */
export async function openRemote(
  client: Client,
  box: string,
  path: string,
): Promise<{ isDir: boolean; mode: number; bytes: Bytes }> {
  const params = await locatePath(client, box, path);
  const stat = async (at: string) =>
    (await call(client, "GET /v1/sandboxes/{id}/runtime/fs/stat/{path}", { params: { ...params, path: at } })).data;
  const named = await stat(params.path);
  const { isDir, mode, size } = named.target ? await stat(named.target) : named;
  const cutShort = (cause: string): TangleError =>
    new TangleError("STREAM_INTERRUPTED", `Only a part of ${path} came`, { cause, nextStep: "Try again." });

  async function* bytes(): AsyncGenerator<Uint8Array> {
    const query = { archive: isDir };
    const { body } = await callRaw(client, "GET /v1/sandboxes/{id}/runtime/fs/download/{path}", { params, query });
    let seen = 0;
    let end: Buffer = Buffer.alloc(0);
    try {
      for await (const chunk of body ?? []) {
        seen += chunk.length;
        end = Buffer.concat([end, chunk.subarray(-TAR_END.length)]).subarray(-TAR_END.length);
        yield chunk;
      }
    } catch (thrown) {
      throw cutShort(messageOf(thrown));
    }
    if (isDir ? !end.equals(TAR_END) : seen < size) throw cutShort(`it ended after ${seen} bytes`);
  }
  return { isDir, mode, bytes: bytes() };
}

/** Returns the `.git` paths that it left out: their hooks and settings would run on this machine. */
async function receiveFolder(tar: Bytes, target: string): Promise<string[]> {
  const existing = statSync(target, { throwIfNoEntry: false });
  if (existing && (!existing.isDirectory() || readdirSync(target).length > 0)) {
    throw new TangleError("CONFLICT", `${target} is not a new or empty folder`, {
      nextStep: "Name one that is. To bring changes into a project, use `tangle sandbox apply`.",
    });
  }
  await using staging = stageIn(existing ? target : dirname(target));
  await unpackTree(tar, staging.path);
  const leftOut: string[] = [];
  const skip = (path: string): boolean => isGitName(nameOf(path)) && leftOut.push(path) > 0;
  for await (const _ of walkTree(staging.path, { skip }));
  for (const path of leftOut) await removeTree(staging.path, path);
  if (!existing) renameSync(staging.path, target);
  else moveContents(staging.path, target);
  return leftOut;
}

/** A shell may be in the folder, so it is filled and not replaced. */
function moveContents(from: string, to: string): void {
  for (const name of namesIn(from, "")) renameSync(onDisk(from, name), onDisk(to, name));
}

async function receive(
  client: Client,
  box: string,
  remotePath: string,
  local: string,
): Promise<Transferred & { leftOut?: string[] }> {
  const { isDir, mode, bytes } = await openRemote(client, box, remotePath);
  let size = 0;
  async function* counted(): AsyncGenerator<Uint8Array> {
    for await (const chunk of bytes) {
      size += chunk.length;
      yield chunk;
    }
  }
  if (isDir) {
    const leftOut = await receiveFolder(counted(), resolve(local));
    return { success: true, localPath: resolve(local), remotePath, size, leftOut };
  }
  // The name is the one that the user typed, never one that the sandbox gives.
  const name = posix.basename(remotePath);
  const localPath = fileTarget(resolve(local), /^\.{0,2}$/.test(name) ? undefined : name, local.endsWith("/"));
  await receiveFile(counted(), localPath, (mode & 0o777) | 0o600);
  return { success: true, localPath, remotePath, size };
}

export const download = (client: Client, box: string, remote: string, local: string): ReturnType<typeof receive> =>
  receive(client, box, remote, local).catch(localFailure(`Cannot write ${local}`));
