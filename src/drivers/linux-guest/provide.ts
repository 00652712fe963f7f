import { createReadStream, createWriteStream, existsSync } from "node:fs";
import { mkdir, readdir, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { buildId, isCompiled } from "../../base/local-engine.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import { withTempFolder } from "../../workspace/tree/remove.ts";
import type { Preparation } from "../driver.ts";
import { bundleGuest, compileGuest } from "./compile.ts";
import { EMBEDDED } from "./embedded.ts";
import { hostPlatform, type LinuxPlatform } from "./platform.ts";

const KEPT_GUEST = /@[\da-z]{10,13}(\.gz(\.partial)?)?$/;

let script: Promise<string> | undefined;

function guestScript(): Promise<string> {
  const embedded = EMBEDDED["guest.js"];
  script ??= embedded ? Bun.file(embedded).text() : bundleGuest();
  return script;
}

/** Changes whenever the guest may have. */
export async function guestVersion(): Promise<string> {
  return Bun.hash(isCompiled ? buildId() : Bun.version + (await guestScript())).toString(36);
}

export type GuestOptions = Pick<Preparation, "home" | "caller"> & { signal?: AbortSignal };

/** A program that runs the guest on `platform`: this one, an embedded one, or one compiled now and kept. */
export async function provideGuest(
  platform: LinuxPlatform,
  { home, caller: env, signal }: GuestOptions,
): Promise<string> {
  if (isCompiled && platform === hostPlatform()) return process.execPath;
  const path = await keptPath(platform, home);
  if (existsSync(path)) return path;
  const scratch = dirname(path);
  const embedded = EMBEDDED[platform];
  if (embedded) {
    await withTempFolder(scratch, async (folder) => {
      await Bun.write(join(folder, "guest"), await Bun.zstdDecompress(await Bun.file(embedded).bytes()));
      await rename(join(folder, "guest"), path);
    });
  } else {
    await compileGuest({ script: await guestScript(), platform, scratch, env, signal }, (built) => rename(built, path));
  }
  return path;
}

/** The same, compressed for sending to each sandbox. */
export function provideGzippedGuest(platform: LinuxPlatform, { home, caller }: GuestOptions): Promise<string> {
  return oneAtATime(`gzipped guest ${platform} in ${home}`, async () => {
    const path = `${await keptPath(platform, home)}.gz`;
    if (existsSync(path)) return path;
    const program = await provideGuest(platform, { home, caller });
    const partial = createWriteStream(`${path}.partial`, { flush: true });
    await pipeline(createReadStream(program), createGzip({ level: 3, chunkSize: 1 << 20 }), partial);
    await rename(`${path}.partial`, path);
    return path;
  });
}

/** Where this version's guest is kept. Other versions' are removed. */
async function keptPath(platform: LinuxPlatform, home: string): Promise<string> {
  const folder = join(home, "guests");
  const current = `${platform}@${await guestVersion()}`;
  await mkdir(folder, { recursive: true });
  for (const name of await readdir(folder)) {
    const older = name.startsWith(`${platform}@`) && KEPT_GUEST.test(name) && name.split(".")[0] !== current;
    if (older) await rm(join(folder, name), { force: true });
  }
  return join(folder, current);
}
