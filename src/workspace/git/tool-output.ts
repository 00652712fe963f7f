// What package managers and tools leave in a project. It is no part of the work, whatever .gitignore says.
import { ancestorsOf, nameOf } from "../tree/paths.ts";
import { namesIn, statAt } from "../tree/walk.ts";

const DEPENDENCIES = [
  "node_modules",
  "bower_components",
  ".venv",
  "__pypackages__",
  "vendor/bundle",
  ".yarn/cache",
  ".yarn/unplugged",
  ".yarn/install-state.gz",
  ".yarn/build-state.yml",
  ".pnp.*",
];

const DROPPINGS = [
  "__pycache__",
  "*.pyc",
  "*.egg-info",
  ".pytest_cache",
  ".mypy_cache",
  ".ruff_cache",
  ".hypothesis",
  ".tox",
  ".nox",
  ".coverage",
  ".nyc_output",
  ".eslintcache",
  ".pnpm-store",
  ".gradle",
  ".DS_Store",
];

/** Both lists as .gitignore patterns. */
export const TOOL_OUTPUT_PATTERNS: readonly string[] = [...DEPENDENCIES, ...DROPPINGS].map((name) => `**/${name}`);

function endingIn(names: string[]): RegExp {
  return new RegExp(`(^|/)(${names.join("|").replaceAll(".", "\\.").replaceAll("*", "[^/]*")})$`);
}
const DEPENDENCY = endingIn(DEPENDENCIES);
const TOOL_OUTPUT = endingIn([...DEPENDENCIES, ...DROPPINGS]);

export const isDependency = (path: string): boolean => [...ancestorsOf(path), path].some((at) => DEPENDENCY.test(at));

/** The path, or the outermost folder above it, that a tool made. */
export const toolOutputRoot = (path: string): string | undefined =>
  [...ancestorsOf(path), path].find((at) => TOOL_OUTPUT.test(at));

/** A Python environment may have any name; this file marks one. */
export const VENV_MARKER = "pyvenv.cfg";

/** A .gitignore pattern for exactly this path. The format cannot spell a line break, so `?` stands in. */
export const ignorePattern = (path: string): string => `/${path.replace(/[\\*?[ ]/g, "\\$&").replace(/[\r\n]/g, "?")}`;

/** These hold a project's own files unless it ignores them. */
const DEPENDENCY_IF_IGNORED = /(^|\/)(vendor|\.yarn)(\/[^/]+)?$/;
/** Changed by running the project, not by installing. */
export const VOLATILE = /^(\.cache|\.vite|\.vite-temp|\.tmp|__pycache__)$/;

export const isVenv = (root: string, path: string): boolean => statAt(root, `${path}/${VENV_MARKER}`) !== undefined;

/** Picks the dependencies from the paths that are not the project's. */
export function findDependencies(root: string, others: readonly string[]): string[] {
  return others.flatMap((path) => {
    if (isDependency(path) || isVenv(root, path)) return [path];
    if (!statAt(root, path)?.isDirectory()) return /(^|\/)vendor\/autoload\.php$/.test(path) ? [path] : [];
    if (!DEPENDENCY_IF_IGNORED.test(path) || VOLATILE.test(nameOf(path))) return [];
    const inside = namesIn(root, path).map((name) => `${path}/${name}`);
    // The folder may be here only for what it holds, and the agent may yet put its own files beside that.
    return inside.every(isDependency) ? inside : [path];
  });
}
