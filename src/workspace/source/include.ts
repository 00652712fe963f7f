import { TangleError } from "../../base/errors.ts";
import { anchoredGlob, globFrom, globMatcher } from "../tree/glob.ts";
import { ancestorsOf, nameOf, within } from "../tree/paths.ts";
import { statAt, walkTree } from "../tree/walk.ts";

interface Search {
  root: string;
  /** The project's files, which come along anyway. */
  paths: string[];
  /** The outermost paths that are not the project's. */
  others: string[];
  dependencies: string[];
  isState(path: string): boolean;
  signal?: AbortSignal;
}

/** `.` and `*` ask for everything that is ignored, which is not asking for a secret. */
export const isCatchAll = (root: string, glob: string): boolean =>
  /^[*/]*$/.test(anchoredGlob(globFrom(root, "", glob)));

/** A test for the paths that `--include` asks for by a name, a folder or a pattern. */
export function askedFor(globs: readonly string[]): (path: string) => boolean {
  const matchers = globs.map(globMatcher);
  return (path) => matchers.some((matches) => matches(path));
}

/** The outermost ignored paths that `--include` names. */
export async function findIncluded(
  globs: readonly string[],
  asTyped: readonly string[],
  search: Search,
): Promise<string[]> {
  const found = new Set<string>();
  for (const [at, glob] of globs.entries()) {
    const matches = await findMatches(glob, search);
    for (const path of matches) found.add(path);
    if (matches.length > 0 || comesAnyway(glob, search)) continue;
    throw new TangleError("SOURCE_INVALID", `--include ${asTyped[at]} matches nothing in ${search.root}`, {
      nextStep: "Name a path inside the source, and quote a glob so that the shell leaves it alone.",
    });
  }
  return [...found].filter((path) => !ancestorsOf(path).some((folder) => found.has(folder))).sort();
}

function comesAnyway(glob: string, { root, paths, dependencies }: Search): boolean {
  const literal = anchoredGlob(glob);
  if (within(dependencies)(literal) && statAt(root, literal)) return true;
  return [...paths, ...dependencies].some(globMatcher(glob));
}

async function findMatches(glob: string, { root, others, dependencies, isState, signal }: Search): Promise<string[]> {
  const isMatch = globMatcher(glob);
  const [fixedStart = ""] = anchoredGlob(glob).split(/[*?[{\\]/);
  const isDependency = within(dependencies);
  const isOther = within(others);
  const matches = new Set<string>();
  const skip = (path: string): boolean =>
    isState(path) ||
    nameOf(path) === ".git" ||
    isDependency(path) ||
    !(path.startsWith(fixedStart) || fixedStart.startsWith(`${path}/`)) ||
    ancestorsOf(path).some((folder) => matches.has(folder));
  for await (const { path } of walkTree(root, { paths: others, skip, signal })) {
    if (isOther(path) && isMatch(path)) matches.add(path);
  }
  return [...matches];
}
