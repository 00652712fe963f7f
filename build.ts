import { mkdir, rename, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { RELEASE_PLATFORMS, writeArchive, writeInstaller, writeSums } from "./scripts/release-files.ts";
import { packedIssues } from "./src/commands/graph/shared/dataset/packed.ts";
import { bundleGuest, COMPILE_OPTIONS, compileGuest } from "./src/drivers/linux-guest/compile.ts";
import { type LinuxPlatform, platformsOf } from "./src/drivers/linux-guest/platform.ts";
import { bundlePage } from "./src/web/dashboard/bundle.ts";
import { withTempFolder } from "./src/workspace/tree/remove.ts";

const DATASET_MODULE = join(import.meta.dir, "src/commands/graph/shared/dataset/packed.ts");
const DASHBOARD_MODULE = join(import.meta.dir, "src/web/dashboard/bundle.ts");
const EMBEDDED_MODULE = join(import.meta.dir, "src/drivers/linux-guest/embedded.ts");

export interface BuildOptions {
  /** Defaults to the CLI. */
  entrypoint?: string;
  outfile?: string;
  /** Defaults to this machine's platform. */
  target?: Bun.Build.CompileTarget;
  /** Guests to carry ready-made. By default, a macOS build has those for its own architecture. */
  guests?: LinuxPlatform[];
  plugins?: Bun.BunPlugin[];
}

function usualGuests(target = `bun-${process.platform}-${process.arch}`): LinuxPlatform[] {
  const [, system, architecture = ""] = target.split("-");
  return system === "darwin" ? platformsOf(architecture) : [];
}

/** Writes the guests into `folder`, and returns the module that embeds them. */
async function embedGuests(folder: string, platforms: LinuxPlatform[]): Promise<string> {
  const script = await bundleGuest();
  await Bun.write(join(folder, "guest.js"), script);
  for (const platform of platforms) {
    await compileGuest({ script, platform, scratch: folder, env: process.env }, async (program) =>
      Bun.write(join(folder, platform), await Bun.zstdCompress(await Bun.file(program).bytes(), { level: 9 })),
    );
  }
  const names = ["guest.js", ...platforms];
  const imports = names.map(
    (name, n) => `import f${n} from ${JSON.stringify(join(folder, name))} with { type: "file" };`,
  );
  return `${imports.join("\n")}\nexport const EMBEDDED = { ${names.map((name, n) => `"${name}": f${n}`)} };`;
}

/** Compiles the CLI into one executable and returns its path. */
export async function buildBinary({
  entrypoint,
  outfile,
  target,
  guests,
  plugins,
}: BuildOptions = {}): Promise<string> {
  const destination = resolve(outfile ?? join(import.meta.dir, "dist/tangle"));
  await mkdir(dirname(destination), { recursive: true });
  // Built aside and renamed into place, so an engine running from the old file is not disturbed.
  await withTempFolder(dirname(destination), async (folder) => {
    const aside = join(folder, "tangle");
    await Bun.build({
      entrypoints: [entrypoint ?? join(import.meta.dir, "src/main.ts")],
      files: {
        [EMBEDDED_MODULE]: await embedGuests(folder, guests ?? usualGuests(target)),
        [DATASET_MODULE]: `export const packedIssues = async () => ${JSON.stringify(await packedIssues())};`,
        [DASHBOARD_MODULE]: `export const bundlePage = async () => (${JSON.stringify(await bundlePage())});`,
      },
      // It takes all three for a command to pay only for the code that it loads.
      bytecode: true,
      splitting: true,
      format: "esm",
      minify: true,
      plugins,
      compile: { ...COMPILE_OPTIONS, outfile: aside, ...(target && { target }) },
    });
    await rename(aside, destination);
  });
  return destination;
}

/** Replaces `dist/release` with an archive for each platform, the installer and their sums, and returns its path. */
async function buildRelease(downloadUrl?: string): Promise<string> {
  const folder = join(import.meta.dir, "dist/release");
  await rm(folder, { recursive: true, force: true });
  await mkdir(folder, { recursive: true });
  await withTempFolder(dirname(folder), async (scratch) => {
    for (const platform of RELEASE_PLATFORMS) {
      const binary = await buildBinary({ target: `bun-${platform}`, outfile: join(scratch, "tangle") });
      await writeArchive(folder, platform, binary);
      console.error(`${platform}: ${Math.round(Bun.file(binary).size / 1e6)} MB unpacked`);
    }
  });
  await writeInstaller(folder, downloadUrl);
  await writeSums(folder);
  return folder;
}

if (import.meta.main) {
  const text = { type: "string" } as const;
  const options = { outfile: text, target: text, release: { type: "boolean" }, "download-url": text } as const;
  const { release, "download-url": downloadUrl, ...single } = parseArgs({ options }).values;
  if (release ? single.outfile || single.target : downloadUrl) {
    console.error("Usage: bun build.ts [--target <target>] [--outfile <path>] | --release [--download-url <url>]");
    process.exit(64);
  }
  console.log(await (release ? buildRelease(downloadUrl) : buildBinary(single as BuildOptions)));
}
