import { expect, test } from "bun:test";
import { join } from "node:path";

const ROOT = join(import.meta.dir, "..");
const FOLDERS = ["", "bench/*/", "demo/samples/*/", "test/*/", "test/*/*/"];
const LOCKFILES = FOLDERS.flatMap((folder) => [...new Bun.Glob(`${folder}package-lock.json`).scanSync(ROOT)]);

// npm writes an entry with no version for an optional package that it could not fetch, and `npm ci` then refuses the file.
test.each(LOCKFILES)("%s pins every package, and names no registry", async (path) => {
  const { packages } = await Bun.file(join(ROOT, path)).json();
  const loose = Object.keys(packages).filter((name) => name && (!packages[name].version || packages[name].resolved));
  expect(loose).toEqual([]);
});
