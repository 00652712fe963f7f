import { posix } from "node:path";
import { ancestorsOf, nameOf } from "./paths.ts";

/** The glob against a whole path: as in .gitignore, one with no slash but at its end matches at any depth. */
export function anchoredGlob(glob: string): string {
  const trimmed = glob.replace(/\/+$/, "");
  if (trimmed === ".") return "**";
  return trimmed.includes("/") ? trimmed.replace(/^\.?\//, "") : `**/${trimmed}`;
}

/** Matches what the glob names and all inside it. A name such as `[id].tsx` also matches as written. */
export function globMatcher(glob: string): (path: string) => boolean {
  const anchored = anchoredGlob(glob);
  const pattern = new Bun.Glob(anchored);
  const matches = (path: string): boolean =>
    path === anchored || `**/${nameOf(path)}` === anchored || pattern.match(path);
  return (path) => matches(path) || ancestorsOf(path).some(matches);
}

/** A glob that was typed for the folder `workdir` of `root`, as one for `root`. It may be an absolute path in there. */
export function globFrom(root: string | undefined, workdir: string, glob: string): string {
  if (root && glob.startsWith(`${root}/`)) return glob.slice(root.length);
  if (!workdir) return glob;
  const path = posix.join(workdir, anchoredGlob(glob));
  // Only a path with no pattern in it can match as written, so only one with a pattern needs its folder escaped.
  return `/${/[*?{[]/.test(anchoredGlob(glob)) ? path.replace(workdir, () => workdir.replace(/[*?{}[\]!\\]/g, "\\$&")) : path}`;
}
