// The user's image with the guest, the sandbox's user and its folders added: made once, so containers start quickly.

import { buffer } from "node:stream/consumers";
import { extract } from "tar-stream";
import { TangleError } from "../../base/errors.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import { packEntries, type TarEntry } from "../../workspace/tree/archive.ts";
import { LAYOUT, type Preparation, RESOLV_CONF } from "../driver.ts";
import { ifMissing } from "../image.ts";
import { ALPINE_MARK, type LinuxPlatform, LOADERS, platformsOf } from "../linux-guest/platform.ts";
import { guestVersion, provideGuest } from "../linux-guest/provide.ts";
import { accountLines, SANDBOX_USER } from "../sandbox-user.ts";
import type { Daemon } from "./daemon.ts";
import { type Draft, deriveImage } from "./derive-image.ts";
import { findImage, GUEST_REPOSITORY, type Image, shortId } from "./images.ts";

export const GUEST_PROGRAM = "/.tangle/tangle";
const PLATFORM_LABEL = "tangle.platform";

export interface GuestImage {
  tag: string;
  platform: LinuxPlatform;
}

export const ownedFolder = (path: string): TarEntry => ({
  name: path.slice(1),
  type: "directory",
  mode: 0o755,
  ...SANDBOX_USER,
});

async function readFile(draft: Draft, path: string): Promise<string | undefined> {
  const archive = await draft.get(path).catch(ifMissing);
  if (!archive) return undefined;
  const tar = extract();
  tar.end(await buffer(archive));
  for await (const entry of tar) {
    return entry.header.type === "file" ? (await buffer(entry as AsyncIterable<Uint8Array>)).toString() : undefined;
  }
  return undefined;
}

export async function platformOf({ has }: Draft, image: Image): Promise<LinuxPlatform> {
  const candidates = image.Os === "linux" ? platformsOf(image.Architecture, await has(ALPINE_MARK)) : [];
  for (const platform of candidates) if (await has(LOADERS[platform])) return platform;
  throw new TangleError("RUNTIME_UNAVAILABLE", "That image cannot be a sandbox", {
    cause: candidates.length > 0 ? "it has neither glibc nor musl" : `it is for ${image.Os}/${image.Architecture}`,
    nextStep: "Use an amd64 or arm64 Linux image that has a shell and git.",
  });
}

async function accountEntries(draft: Draft): Promise<TarEntry[]> {
  const entries: TarEntry[] = [];
  for (const [file, line] of Object.entries(accountLines(SANDBOX_USER))) {
    const existing = (await readFile(draft, `/etc/${file}`)) ?? "";
    entries.push({ name: `etc/${file}`, mode: 0o644, content: `${existing.trimEnd()}\n${line}\n`.trimStart() });
  }
  return entries;
}

async function removeOlder(daemon: Daemon, tag: string): Promise<void> {
  const sameImage = tag.slice(0, tag.lastIndexOf("-") + 1);
  const images = await daemon.json<{ RepoTags: string[] | null }[]>("GET", "/images/json");
  for (const other of images.flatMap(({ RepoTags }) => RepoTags ?? [])) {
    // One that a container is using is refused, and stays.
    if (other.startsWith(sameImage) && other !== tag) await daemon.json("DELETE", `/images/${other}`).catch(() => {});
  }
}

async function addGuest(daemon: Daemon, image: Image, tag: string, preparation: Preparation): Promise<LinuxPlatform> {
  const { progress, signal } = preparation;
  await progress.step("Adding tangle's guest to the image");
  await using draft = await deriveImage(daemon, image);
  const platform = await platformOf(draft, image);
  const guest = await provideGuest(platform, preparation);
  const tar = packEntries([
    ...(await accountEntries(draft)),
    ...(daemon.name === "Podman" ? [{ name: "etc/resolv.conf", mode: 0o644, content: RESOLV_CONF }] : []),
    ...Object.values(LAYOUT).map(ownedFolder),
    { name: GUEST_PROGRAM.slice(1), mode: 0o755, file: guest, size: Bun.file(guest).size },
  ]);
  await draft.put(tar, "/", signal);
  await draft.commit(tag, `LABEL ${PLATFORM_LABEL}=${platform}`);
  return platform;
}

/** `image` is what the sandbox was made from; the guest in it follows this version of tangle. */
export async function ensureGuestImage(daemon: Daemon, image: Image, preparation: Preparation): Promise<GuestImage> {
  const tag = `${GUEST_REPOSITORY}:${shortId(image)}-${await guestVersion()}`;
  return oneAtATime(`guest ${daemon.endpoint.host} ${tag}`, async () => {
    const known = (await findImage(daemon, tag))?.Config?.Labels?.[PLATFORM_LABEL] as LinuxPlatform | undefined;
    if (known) return { tag, platform: known };
    const platform = await addGuest(daemon, image, tag, preparation);
    await removeOlder(daemon, tag);
    return { tag, platform };
  });
}
