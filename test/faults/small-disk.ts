import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { errnoOf } from "../../src/base/errors.ts";
import { BINARY, IS_ROOT, writeFiles } from "../support/world.ts";

/** A tmpfs in a mount namespace of its own, which goes with its last process. */
export async function mountSmallDisk(bytes = 16 * 1024 * 1024) {
  const folder = mkdtempSync(join(tmpdir(), "tangle-disk-"));
  const path = mkdtempSync(join(folder, "disk-"));
  const [create, enter] = IS_ROOT ? [[], ""] : [["--map-current-user", "--keep-caps"], "-U --preserve-credentials"];
  const script = `mount -t tmpfs -o size=${bytes} tmpfs ${path} && echo mounted && exec cat`;
  const holder = Bun.spawn(["unshare", ...create, "--mount", "sh", "-c", script], { stdin: "pipe" });
  if ((await holder.stdout.getReader().read()).done) throw new Error("The tmpfs could not be mounted");
  writeFiles(folder, { tangle: `#!/bin/sh\nexec nsenter -t ${holder.pid} ${enter} -m ${BINARY} "$@"\n` });
  const fromOutside = `/proc/${holder.pid}/root${path}`;
  const filler = join(fromOutside, "filler");
  return {
    path,
    fromOutside,
    /** Runs the binary where it sees the disk. */
    build: join(folder, "tangle"),
    fill() {
      try {
        writeFileSync(filler, Buffer.alloc(bytes));
      } catch (error) {
        if (errnoOf(error) !== "ENOSPC") throw error;
      }
    },
    makeRoom: () => rmSync(filler),
    async [Symbol.asyncDispose]() {
      holder.kill();
      await holder.exited;
      rmSync(folder, { recursive: true });
    },
  };
}
