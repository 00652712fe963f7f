// Looks at the user's folder, writing nothing to it.

import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative } from "node:path";
import { errnoOf, messageOf, TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { listOtherPaths, listProjectFiles } from "../git/project-files.ts";
import { type FoundRepository, findRepository, resolveCommit } from "../git/repository.ts";
import { linesOf, runGit, tryGit } from "../git/run.ts";
import { findDependencies } from "../git/tool-output.ts";
import { isWithin, nameOf, within } from "../tree/paths.ts";
import { type TreeEntry, walkTree } from "../tree/walk.ts";
import { askedFor, findIncluded, isCatchAll } from "./include.ts";
import { findSecrets, type Secret } from "./secrets.ts";
import type { Withheld } from "./upload.ts";

export interface SourceRepository extends FoundRepository {
  /** Absent before the first commit. */
  head?: string;
  /** The full name of the branch; absent when HEAD is detached. */
  branch?: string;
  tags: string;
  shallow: string[];
}

export interface Source {
  root: string;
  repository?: SourceRepository;
  files: TreeEntry[];
  dependencies: string[];
  included: string[];
  /** The secrets that stay on this machine. None is among `files`. */
  withheld: Withheld[];
  /** Those of them that are committed, and so come along as HEAD has them. */
  locked: Secret[];
  /** True for our own state folder and the repository's, where they lie within the source. */
  isState(path: string): boolean;
}

export interface SourceRequest {
  home: string;
  include: readonly string[];
  caller: CallerEnv;
  signal?: AbortSignal;
}

const realPath = (path: string): string => (existsSync(path) ? realpathSync(path) : path);

function checkFolder(folder: string, { home, caller }: SourceRequest): string {
  const refuse = (cause: string): never => {
    const nextStep = "Give --from the folder of one project.";
    throw new TangleError("SOURCE_INVALID", `${folder} cannot be a sandbox's source`, { cause, nextStep });
  };
  if (!existsSync(folder)) refuse("there is no such folder");
  const root = realpathSync(folder);
  if (!statSync(root).isDirectory()) refuse("it is a file, not a folder");
  if (root === "/" || isWithin(realPath(caller.HOME || homedir()), root)) {
    refuse("it would copy your whole home folder, with its keys, into the sandbox");
  }
  if (root === realPath(home)) refuse("it is tangle's own state folder");
  return root;
}

async function describeRepository(found: FoundRepository): Promise<SourceRepository> {
  const shallowFile = join(found.commonDir, "shallow");
  const shallow = existsSync(shallowFile) ? linesOf(readFileSync(shallowFile, "utf8").trim()) : [];
  const [head, branch, tags] = await Promise.all([
    resolveCommit(found.git, "HEAD"),
    tryGit(found.git, ["symbolic-ref", "--quiet", "HEAD"]),
    runGit(found.git, ["for-each-ref", "--format=%(objectname) %(refname)", "refs/tags"]),
  ]);
  return { ...found, head, branch, tags, shallow };
}

export async function readSource(folder: string, request: SourceRequest): Promise<Source> {
  const { home, include, signal } = request;
  const root = checkFolder(folder, request);
  const found = await findRepository(root, signal);
  // A repository's folder holds its filters' keys, and need not be named .git.
  const stateFolders = (found ? [home, found.commonDir] : [home]).map(realPath);
  const omit = stateFolders.filter((state) => isWithin(state, root)).map((state) => relative(root, state));
  const isState = (path: string): boolean => omit.includes(path);
  const caller = { HOME: request.caller.HOME, XDG_CONFIG_HOME: request.caller.XDG_CONFIG_HOME };
  const list = (found?: FoundRepository): Promise<TreeEntry[]> =>
    listProjectFiles(root, { git: { ...found?.git, caller, signal }, prefix: found?.prefix, omit });

  let [repository, files] = await Promise.all([found && describeRepository(found), list(found)]);
  // A folder that the repository around it ignores is no part of that repository.
  if (repository?.prefix && files.length === 0) [repository, files] = [undefined, await list()];

  const paths = files.map(({ path }) => path);
  const others = (await listOtherPaths(root, paths, signal)).filter((path) => !isState(path));
  const dependencies = findDependencies(root, others);
  const included = await findIncluded(include, { root, paths, others, dependencies, isState, signal });
  const whole = { root, repository, files, dependencies, included, withheld: [], locked: [], isState };

  const candidates = include.some((glob) => isCatchAll(root, glob)) ? await entriesOf(whole, signal) : files;
  const checkout = { root, git: { ...repository?.git, caller, signal }, prefix: repository?.prefix ?? "" };
  return withoutSecrets(whole, await findSecrets(checkout, candidates), askedFor(root, include));
}

/**
 * A file of credentials is treated as an ignored one: no commit or diff holds it, whether it is asked for or the agent
 * makes its own. Any other secret that is asked for is an ordinary file.
 */
function withoutSecrets(source: Source, secrets: readonly Secret[], isAsked: (path: string) => boolean): Source {
  if (secrets.length === 0) return source;
  const staying = secrets.filter(({ names }) => !names.some(isAsked));
  const stays = new Set(staying.map(({ path }) => path));
  const credentials = new Set(secrets.filter(({ sign }) => sign === "name").map(({ path }) => path));
  const isIncluded = within(source.included);
  const included = [...source.included, ...[...credentials].filter((path) => !isIncluded(path))];
  return {
    ...source,
    files: source.files.filter(({ path }) => !stays.has(path) && !credentials.has(path)),
    included: included.filter((path) => !stays.has(path)),
    withheld: [...stays].sort().map((path) => ({ path, ignored: credentials.has(path) })),
    locked: staying.filter(({ committed }) => committed),
  };
}

/** The part of a cache key that changes when other secrets are withheld, or their committed versions change. */
export const withheldState = ({ withheld, locked }: Source): unknown => [
  withheld,
  locked.map(({ committed }) => [committed?.mode, committed?.id]),
];

/** A test for what never comes along, even from inside an included folder. */
export function staysBehind({ isState, included, withheld }: Source): (path: string) => boolean {
  const secrets = new Set(withheld.map(({ path }) => path).filter(within(included)));
  return (path) => isState(path) || nameOf(path) === ".git" || secrets.has(path);
}

/** The project's files, and all that `--include` brings. */
export async function entriesOf(source: Source, signal: AbortSignal | undefined): Promise<TreeEntry[]> {
  const { root, files, included } = source;
  const isIncluded = within(included);
  const extras = await Array.fromAsync(walkTree(root, { paths: included, skip: staysBehind(source), signal }));
  return [...files, ...extras.filter(({ path }) => isIncluded(path))];
}

/** Runs work that reads a source's files, and says what to do about one that cannot be read. */
export async function whileReadingSource<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (thrown) {
    if (errnoOf(thrown) !== "EACCES") throw thrown;
    throw new TangleError("SOURCE_INVALID", "A file could not be copied into the sandbox", {
      cause: messageOf(thrown),
      nextStep: "Make it readable, or add it to .gitignore.",
    });
  }
}
