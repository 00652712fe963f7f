import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../support/world.ts";

export const INSTALLER = join(ROOT, "install.sh");

/** Serves `folder` on loopback, and lists the paths asked for. */
export function serveFolder(folder: string) {
  const requests: string[] = [];
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    fetch(request) {
      const { pathname } = new URL(request.url);
      requests.push(pathname);
      const path = join(folder, pathname);
      return existsSync(path) ? new Response(Bun.file(path)) : new Response("Not found", { status: 404 });
    },
  });
  return { url: server.url.origin, requests, [Symbol.asyncDispose]: () => server.stop(true) };
}

/** Makes a folder for a PATH that has only these programs, or with `applets`, only BusyBox's versions of them. */
export function linkPrograms(folder: string, names: string[], { applets = false } = {}) {
  mkdirSync(folder, { recursive: true });
  for (const name of names) symlinkSync(Bun.which(applets ? "busybox" : name) as string, join(folder, name));
  return folder;
}
