// An npm registry on loopback with this checkout's production packages, and no others.
import { join } from "node:path";
import { packages } from "../../package-lock.json";
import { ROOT } from "../support/world.ts";

const FOLDERS = Object.entries(packages)
  .filter(([path, entry]) => path !== "" && !("dev" in entry))
  .map(([path]) => path);

/** An alias is installed under another name than its own. */
const packageIn = (folder: string) => packages[folder].name ?? folder.split("node_modules/").at(-1);

function tarballOf(folder: string) {
  const flags = ["--exclude=./node_modules", "--transform=s,^\\.,package,", "--use-compress-program=gzip -1"];
  return Bun.spawn(["tar", "--create", ...flags, "."], { cwd: join(ROOT, folder) }).stdout.bytes();
}

export function startRegistry() {
  const tarballs = new Map<string, ReturnType<typeof tarballOf>>();
  return Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    async fetch(request) {
      const { origin, pathname } = new URL(request.url);
      const name = decodeURIComponent(pathname.slice(1));
      const packed = FOLDERS.find((folder) => name === `${folder}.tgz`);
      if (packed) {
        if (!tarballs.has(packed)) tarballs.set(packed, tarballOf(packed));
        return new Response(await tarballs.get(packed));
      }
      const versions: Record<string, unknown> = {};
      for (const folder of FOLDERS.filter((path) => packageIn(path) === name)) {
        const manifest = await Bun.file(join(ROOT, folder, "package.json")).json();
        versions[manifest.version] = { ...manifest, dist: { tarball: `${origin}/${folder}.tgz` } };
      }
      const [latest] = Object.keys(versions);
      return latest ? Response.json({ name, versions, "dist-tags": { latest } }) : new Response(null, { status: 404 });
    },
  });
}
