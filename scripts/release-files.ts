// The files of a release, as install.sh expects them.
import { createReadStream, createWriteStream } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { createGzip } from "node:zlib";
import { pack } from "tar-stream";
import { version } from "../package.json";
import { LINUX_PLATFORMS } from "../src/drivers/linux-guest/platform.ts";

const ROOT = join(import.meta.dir, "..");

export const RELEASE_PLATFORMS = [...LINUX_PLATFORMS, "darwin-x64", "darwin-arm64"] as const;

/** gzip, because a plain machine may have neither xz nor zstd. */
export async function writeArchive(folder: string, platform: string, binary: string, level = 9): Promise<void> {
  const archive = pack();
  const add = (name: string, path: string, mode: number) =>
    pipeline(createReadStream(path), archive.entry({ name, mode, size: Bun.file(path).size }));
  const fill = async () => {
    await add("tangle", binary, 0o755);
    await add("LICENSE", join(ROOT, "LICENSE"), 0o644);
    archive.finalize();
  };
  const file = createWriteStream(join(folder, `tangle-${platform}.tar.gz`));
  await Promise.all([fill(), pipeline(archive, createGzip({ level, chunkSize: 1 << 20 }), file)]);
}

/** With `downloadUrl`, this copy installs this version from `<downloadUrl>/v<version>/` unless told otherwise. */
export async function writeInstaller(folder: string, downloadUrl?: string): Promise<void> {
  let script = await Bun.file(join(ROOT, "install.sh")).text();
  const stamps = downloadUrl ? { published_url: downloadUrl, published_version: version } : {};
  for (const [name, value] of Object.entries(stamps)) {
    script = script.replace(`${name}=''`, () => `${name}='${value.replaceAll("'", "'\\''")}'`);
  }
  await Bun.write(join(folder, "install.sh"), script);
}

/** Lists the folder's other files in the format of `sha256sum`. */
export async function writeSums(folder: string): Promise<void> {
  let lines = "";
  for (const name of (await readdir(folder)).sort()) {
    if (name !== "SHA256SUMS")
      lines += `${Bun.SHA256.hash(await Bun.file(join(folder, name)).bytes(), "hex")}  ${name}\n`;
  }
  await Bun.write(join(folder, "SHA256SUMS"), lines);
}
