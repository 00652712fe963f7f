// Looks at the user's folder, writing nothing to it.

import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join, relative } from "node:path";
import { mapBounded } from "../../base/bounded.ts";
import { errnoOf, messageOf, TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { tryRead } from "../../base/try-read.ts";
import { mayEncrypt, readFilterSettings } from "../git/filters.ts";
import type { PathChange } from "../git/objects.ts";
import { listOtherPaths, listProject, listUntracked, otherPathsAmong, type Project } from "../git/project-files.ts";
import { type FoundRepository, findRepository } from "../git/repository.ts";
import { tryGit } from "../git/run.ts";
import { findDependencies } from "../git/tool-output.ts";
import { globFrom } from "../tree/glob.ts";
import { isWithin, nameOf, onDisk, within } from "../tree/paths.ts";
import { type TreeEntry, walkTree } from "../tree/walk.ts";
import { hasCredentialName } from "./credentials.ts";
import { askedFor, findIncluded, isCatchAll } from "./include.ts";
import { describeRepository, type SourceRepository } from "./repository.ts";
import { findSecrets, type Secret } from "./secrets.ts";
import type { Withheld } from "./upload.ts";

export interface Source extends Pick<Project, "files" | "unusual" | "absent" | "emptySubmodules"> {
  root: string;
  /** The folder that the user named, within `root`. */
  workdir: string;
  repository?: SourceRepository;
  submodules: { path: string; repository: SourceRepository }[];
  attributeFiles: TreeEntry[];
  /** One of those gives some path a filter. */
  hasFilters: boolean;
  /** What git needs in order to read the user's own config. */
  caller: CallerEnv;
  dependencies: string[];
  included: string[];
  /** The secrets that stay on this machine. None is among `files`. */
  withheld: Withheld[];
  /** Those of them that are committed, and so come along as HEAD has them. */
  locked: Secret[];
  /** True for our own state folder and the repository's, where they lie within the source. */
  isState(path: string): boolean;
}

export const NO_SOURCE: Source = {
  root: "/",
  workdir: "",
  caller: {},
  isState: () => false,
  files: [],
  unusual: [],
  attributeFiles: [],
  hasFilters: false,
  absent: [],
  submodules: [],
  emptySubmodules: [],
  dependencies: [],
  included: [],
  withheld: [],
  locked: [],
};

export interface SourceRequest {
  home: string;
  include: readonly string[];
  caller: CallerEnv;
  signal?: AbortSignal;
}

const SUBMODULES_AT_ONCE = 4;

const realPath = (path: string): string => (existsSync(path) ? realpathSync(path) : path);

const holdsHome = (folder: string, { caller }: SourceRequest): boolean =>
  folder === "/" || isWithin(realPath(caller.HOME || homedir()), folder);

/** Its real path. */
export function sourceFolder(folder: string, request: SourceRequest): string {
  const refuse = (cause: string): never => {
    const nextStep = "Give --from the folder of one project.";
    throw new TangleError("SOURCE_INVALID", `${folder} cannot be a sandbox's source`, { cause, nextStep });
  };
  if (!existsSync(folder)) refuse("there is no such folder");
  const root = realpathSync(folder);
  if (!statSync(root).isDirectory()) refuse("it is a file, not a folder");
  if (holdsHome(root, request)) {
    refuse("it would copy your whole home folder, with its keys, into the sandbox");
  }
  if (root === realPath(request.home)) refuse("it is tangle's own state folder");
  return root;
}

/** A package needs the repository around it. A folder that git does not track is no package, nor is one among dotfiles. */
async function isPackage({ git, prefix }: FoundRepository, request: SourceRequest): Promise<boolean> {
  if (!prefix || holdsHome(git.workTree, request)) return false;
  return (await tryGit(git, ["cat-file", "-t", `HEAD:${prefix}`])) === "tree";
}

async function describeSubmodules(
  root: string,
  paths: string[],
  caller: CallerEnv,
  signal?: AbortSignal,
): Promise<Source["submodules"]> {
  const described = await mapBounded(paths, SUBMODULES_AT_ONCE, async (path) => {
    const found = await findRepository(join(root, path), signal);
    return found?.prefix === "" ? { path, repository: await describeRepository(found, caller) } : [];
  });
  return described.flat();
}

function namedFilters(root: string, attributeFiles: TreeEntry[], more = ""): string[] {
  const texts = attributeFiles.map(({ path }) => tryRead(() => readFileSync(onDisk(root, path), "latin1")) ?? "");
  return Array.from([more, ...texts].join("\n").matchAll(/\bfilter=(\S+)/g), ([, name = ""]) => name);
}

/** With no filter that decrypts, a file that HEAD has can be a secret only by its name or by being hidden from git. */
function mayBeSecret({ files, unusual }: Project, staged: PathChange[]): TreeEntry[] {
  const added = new Set(staged.filter(({ before }) => !before).map(({ path }) => path));
  const named = files.filter(({ path }) => added.has(path) || hasCredentialName(path));
  return [...new Set([...unusual, ...named])];
}

export async function readSource(folder: string, request: SourceRequest): Promise<Source> {
  const { home, signal } = request;
  const named = sourceFolder(folder, request);
  const around = await findRepository(named, signal);
  const isWhole = around !== undefined && (await isPackage(around, request));
  const [root, workdir] = isWhole ? [around.git.workTree, around.prefix.slice(0, -1)] : [named, ""];
  const found = isWhole ? { ...around, prefix: "" } : around;
  // A repository's folder holds its filters' keys, and need not be named .git.
  const stateFolders = (found ? [home, found.commonDir] : [home]).map(realPath);
  const omit = stateFolders.filter((state) => isWithin(state, root)).map((state) => relative(root, state));
  const isState = (path: string): boolean => omit.includes(path);
  const caller = { HOME: request.caller.HOME, XDG_CONFIG_HOME: request.caller.XDG_CONFIG_HOME };
  const list = (found?: FoundRepository): Promise<Project> =>
    listProject(root, {
      git: { ...found?.git, caller, signal },
      prefix: found?.prefix,
      omit: omit.filter((path) => path !== ".git"),
    });

  const [described, listed, untracked, filters] = await Promise.all([
    found && describeRepository(found, caller),
    list(found),
    found && !found.prefix ? listUntracked(found.git) : undefined,
    found && readFilterSettings({ ...found.git, caller }),
  ]);
  let [repository, project] = [described, listed];
  // A folder that the repository around it ignores is no part of that repository.
  if (repository?.prefix && project.files.length === 0) [repository, project] = [undefined, await list()];
  const { files } = project;
  const hasHistory = repository?.head !== undefined && !repository.prefix;
  const { absent, emptySubmodules } = hasHistory ? project : NO_SOURCE;
  const submodules = await describeSubmodules(root, hasHistory ? project.submodules : [], caller, signal);

  const checkout = { root, git: { ...repository?.git, caller, signal }, prefix: repository?.prefix ?? "" };
  const include = request.include.map((glob) => globFrom(root, workdir, glob));
  const specific = include.filter((_, at) => !isCatchAll(named, request.include[at] ?? ""));
  const bringsAll = specific.length < include.length;
  const paths = (): string[] => files.map(({ path }) => path);
  const attributeFiles = files.filter(({ path }) => path.endsWith(".gitattributes"));
  const filterNames = namedFilters(root, attributeFiles, repository?.attributes);
  const mayDecrypt = !filters || [...filters.keys(), ...filterNames].some((name) => mayEncrypt(name, filters));
  const suspects = repository?.staged && hasHistory && !mayDecrypt ? mayBeSecret(project, repository.staged) : files;
  const [allOthers, ownSecrets] = await Promise.all([
    untracked ? otherPathsAmong(root, untracked, project, signal) : listOtherPaths(root, paths(), signal),
    bringsAll ? undefined : findSecrets(checkout, suspects),
  ]);
  const others = allOthers.filter((path) => !isState(path));
  const dependencies = findDependencies(root, others);
  const included = await findIncluded(include, request.include, {
    root,
    paths: include.length > 0 ? paths() : [],
    others,
    dependencies,
    isState,
    signal,
  });
  const whole = {
    ...NO_SOURCE,
    root,
    workdir,
    repository,
    submodules,
    caller,
    files,
    unusual: project.unusual,
    attributeFiles,
    hasFilters: filterNames.length > 0,
    absent,
    emptySubmodules,
    dependencies,
    included,
    isState,
  };
  const secrets = ownSecrets ?? (await findSecrets(checkout, await entriesOf(whole, signal)));
  return withoutSecrets(whole, secrets, askedFor(specific));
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

/** The same, for all that a sandbox is told of the repository and its submodules. */
export const repositoryState = ({ repository, submodules }: Source): unknown =>
  [{ path: "", repository }, ...submodules].map(({ path, repository }) => [path, { ...repository, git: undefined }]);

/** Paths that are in no diff, but whose edits the user hears of. */
export const watchedOf = ({ included, withheld }: Source): string[] => [
  ...included,
  ...withheld.filter(({ ignored }) => ignored).map(({ path }) => path),
];
export const excludedOf = (source: Source): string[] => [...source.dependencies, ...watchedOf(source)];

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
  return files.concat(extras.filter(({ path }) => isIncluded(path)));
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
