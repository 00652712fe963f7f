// A stopped sandbox's files: what differs from its layers, kept as the guest packed it and never unpacked here.
import { createReadStream, createWriteStream, existsSync, readFileSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { writePrivateFile } from "../../base/private-file.ts";
import type { Channel } from "../../channel/channel.ts";
import { removeTree } from "../../workspace/tree/remove.ts";
import { type Feed, LAYOUT, PARTS } from "../driver.ts";
import { POD_FOLDER } from "./scripts.ts";

/** Where a sandbox's newest files are. Each update is one atomic write, so it stays right if the engine is killed. */
export interface FileLocation {
  /** The pod's name. It is recorded before the pod is made, and cleared once the pod is deleted. */
  pod?: string;
  /** Work may have been done in the pod that is nowhere else. */
  inPod?: boolean;
  /** Why that work is gone. Nothing starts until the user accepts it. */
  lost?: string;
  /** To tell the user at the next start. */
  warning?: string;
  saved?: { folder: string; at: string };
}

const locationPath = (dir: string): string => join(dir, "whereabouts.json");
const baselineOf = (part: string): string => `${POD_FOLDER}/${part}.baseline`;

export const locationOf = (dir: string): FileLocation =>
  existsSync(locationPath(dir)) ? JSON.parse(readFileSync(locationPath(dir), "utf8")) : {};

export const updateLocation = (dir: string, fields: FileLocation): void =>
  writePrivateFile(locationPath(dir), JSON.stringify({ ...locationOf(dir), ...fields }));

export const lastStop = (dir: string): string => {
  const { saved } = locationOf(dir);
  return saved ? `as they were when it stopped at ${saved.at}` : "that it was created with";
};

/** Lets a sandbox whose loss has been reported start again, with a warning. */
export function acceptLoss(dir: string): void {
  const { lost } = locationOf(dir);
  if (lost)
    updateLocation(dir, { lost: undefined, warning: `It went back to the files ${lastStop(dir)}, because ${lost}.` });
}

/** For a pod that has just been given the layers. */
export async function restoreFiles(dir: string, feed: Feed): Promise<void> {
  const { saved } = locationOf(dir);
  for (const part of PARTS) {
    const changes = saved ? createReadStream(join(dir, saved.folder, part)) : new Blob().stream();
    await feed({ op: "unpack-changed", part, baseline: baselineOf(part) }, changes);
  }
  updateLocation(dir, { inPod: true, warning: undefined });
}

/** The earlier copy stays until this one is whole. */
export async function saveFiles(dir: string, channel: Channel): Promise<void> {
  await channel.open({ op: "hello", layout: LAYOUT, guestId: "saving", egress: false }).message();
  const earlier = locationOf(dir).saved;
  const folder = earlier?.folder === "saved-a" ? "saved-b" : "saved-a";
  await mkdir(join(dir, folder), { recursive: true });
  for (const part of PARTS) {
    const stream = channel.open({ op: "pack-changed", part, baseline: baselineOf(part) });
    await pipeline(stream.bytes(), createWriteStream(join(dir, folder, part), { mode: 0o600, flush: true }));
  }
  updateLocation(dir, { inPod: false, saved: { folder, at: new Date().toISOString() } });
  if (earlier) await removeTree(join(dir, earlier.folder));
}
