import { isDependency, VENV_MARKER } from "../git/tool-output.ts";
import { nameOf } from "../tree/paths.ts";
import { namesIn, statAt } from "../tree/walk.ts";

/** These hold a project's own files unless it ignores them. */
const DEPENDENCY_IF_IGNORED = /(^|\/)(vendor|\.yarn)(\/[^/]+)?$/;
/** Changed by running the project, not by installing. */
export const VOLATILE = /^(\.cache|\.vite|\.vite-temp|\.tmp|__pycache__)$/;

export const isVenv = (root: string, path: string): boolean => statAt(root, `${path}/${VENV_MARKER}`) !== undefined;

/** Picks the dependencies from the paths that are not the project's. */
export function findDependencies(root: string, others: readonly string[]): string[] {
  return others.flatMap((path) => {
    if (isDependency(path)) return [path];
    if (!statAt(root, path)?.isDirectory()) return /(^|\/)vendor\/autoload\.php$/.test(path) ? [path] : [];
    if (isVenv(root, path)) return [path];
    if (!DEPENDENCY_IF_IGNORED.test(path) || VOLATILE.test(nameOf(path))) return [];
    const inside = namesIn(root, path).map((name) => `${path}/${name}`);
    // The folder may be here only for what it holds, and the agent may yet put its own files beside that.
    return inside.every(isDependency) ? inside : [path];
  });
}
