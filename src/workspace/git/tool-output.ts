// What package managers and tools leave in a project. It is no part of the work, whatever .gitignore says.
import { ancestorsOf } from "../tree/paths.ts";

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
