// Moves a snapshot's files between a sandbox and a folder. Only what differs from the sandbox's layers is kept.
import { createReadStream, createWriteStream } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { constants, createZstdCompress, createZstdDecompress } from "node:zlib";
import * as v from "valibot";
import { TangleError } from "../../base/errors.ts";
import type { Listing } from "../../channel/listing.ts";
import type { Part } from "../../channel/protocol.ts";
import { PARTS } from "../../drivers/driver.ts";
import { foldersToCopy } from "../../workspace/snapshot/layers.ts";
import { packTrees } from "../../workspace/tree/archive.ts";
import { ancestorsOf, foldersOf, parentOf, within } from "../../workspace/tree/paths.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { type Layered, layersOf } from "../store/templates.ts";

type Bytes = AsyncIterable<Uint8Array>;

const MAX_LISTING_BYTES = 512 * 2 ** 20;
const ListingSchema = v.array(v.tuple([v.string(), v.boolean(), v.boolean()]));

const asJson = (value: unknown): ReadableStream<Uint8Array> => new Blob([JSON.stringify(value)]).stream();

export const writeCompressed = (path: string, bytes: Bytes): Promise<void> =>
  pipeline(
    bytes,
    createZstdCompress({ params: { [constants.ZSTD_c_compressionLevel]: 1, [constants.ZSTD_c_checksumFlag]: 1 } }),
    createWriteStream(path, { mode: 0o600, flush: true }),
  );

export function readCompressed(path: string): Bytes {
  const plain = createZstdDecompress();
  pipeline(createReadStream(path), plain).catch(() => {});
  return plain;
}

async function listPart(guest: Guest, part: Part, signal: AbortSignal): Promise<Listing> {
  const json = await guest.ask({ op: "list-part", part }, signal, (stream) => stream.collect(MAX_LISTING_BYTES));
  if (!json) throw new TangleError("LIMIT_EXCEEDED", `The sandbox's ${part} has too many files for a snapshot`);
  return v.parse(ListingSchema, JSON.parse(json.toString()));
}

export async function saveFiles(guest: Guest, folder: string, signal: AbortSignal): Promise<void> {
  for (const part of PARTS) {
    const listing = await listPart(guest, part, signal);
    const fresh = listing.filter(([, , isFresh]) => isFresh).map(([path]) => path);
    await guest.ask({ op: "pack-paths", part }, signal, async (stream) => {
      await stream.writeAll(asJson([...foldersOf(fresh), ...fresh]));
      await writeCompressed(join(folder, `${part}.tar.zst`), stream.bytes());
    });
    await writeCompressed(join(folder, `${part}.json.zst`), asJson(listing));
  }
}

export async function readListing(folder: string, part: Part): Promise<Listing> {
  const json = Buffer.concat(await Array.fromAsync(readCompressed(join(folder, `${part}.json.zst`))));
  return v.parse(ListingSchema, JSON.parse(json.toString()));
}

/** The sandbox has the same layers as the snapshot. With `paths`, it restores only those, in the workspace. */
export async function restoreFiles(
  guest: Guest,
  template: Layered,
  folder: string,
  signal: AbortSignal,
  paths?: string[],
) {
  const isWanted = paths ? within(paths) : (): boolean => true;
  const byPath = (listing: Listing) =>
    new Map(
      listing.filter(([path]) => isWanted(path)).map(([path, isFolder, isFresh]) => [path, { isFolder, isFresh }]),
    );
  for (const part of paths ? (["workspace"] as const) : PARTS) {
    const [then, now] = await Promise.all([
      readListing(folder, part).then(byPath),
      listPart(guest, part, signal).then(byPath),
    ]);
    const isKept = (path: string): boolean => then.get(path)?.isFolder === now.get(path)?.isFolder;
    const gone = [...now.keys()].filter((path) => !isKept(path) && isKept(parentOf(path)) && path !== ".tangle");
    await guest.feed({ op: "remove-paths", part }, asJson(gone), signal);

    const needed = [...then].filter(([path, { isFresh }]) => !isFresh && (!isKept(path) || now.get(path)?.isFresh));
    const fromLayers = new Set(needed.flatMap(([path]) => [...ancestorsOf(path), path]));
    const layers = foldersToCopy(layersOf(template), part).map(({ root, skip }) => {
      return { root, skip: (path: string): boolean => skip(path) || !fromLayers.has(path) };
    });
    if (needed.length > 0) await guest.feed({ op: "unpack", into: part }, packTrees(layers, signal), signal);
    await guest.feed(
      { op: "unpack", into: part, only: paths },
      readCompressed(join(folder, `${part}.tar.zst`)),
      signal,
    );
  }
}
