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
