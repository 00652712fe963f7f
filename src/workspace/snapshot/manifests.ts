// What a project says it depends on, and the command that installs it.
import { posix } from "node:path";
import { ObjectStore } from "../git/object-store.ts";
import { diffTrees, listMatching, readTexts, type Version } from "../git/objects.ts";
import { formatOf } from "../git/repository.ts";
import type { Git } from "../git/run.ts";
import { isDependency } from "../git/tool-output.ts";
import { childOf, foldersUpFrom, nameOf, parentOf } from "../tree/paths.ts";
import { isTestFile } from "../tree/test-files.ts";
import { cacheKey } from "./cache.ts";
import { layerHas } from "./layers.ts";
import { installFields } from "./package-json.ts";
import type { Snapshot } from "./snapshot-types.ts";

const MANIFEST_NAME = new RegExp(
  [
    "package(-lock)?\\.json|npm-shrinkwrap\\.json|pnpm-(lock|workspace)\\.yaml|yarn\\.lock|bun\\.lockb?",
    "\\.npmrc|\\.yarnrc(\\.yml)?|patches/[^/\\0]+\\.patch",
    "pyproject\\.toml|(uv|poetry)\\.lock|requirements[^/\\0]*\\.txt|requirements/[^/\\0]+\\.txt|setup\\.(py|cfg)|Pipfile(\\.lock)?",
    "Cargo\\.(toml|lock)|go\\.(mod|sum|work)|Gemfile(\\.lock)?|[^/\\0]+\\.gemspec|composer\\.(json|lock)",
    "pom\\.xml|(build|settings)\\.gradle(\\.kts)?",
  ].join("|"),
);
const MANIFEST = new RegExp(`(^|/)(${MANIFEST_NAME.source})$`);
/** The manifests, and the other files that decide a project's toolchains and how it installs. */
const LISTED_NAME = new RegExp(`${MANIFEST_NAME.source}|CMakeLists\\.txt|vendor/modules\\.txt|\\.bundle/config`);
/** How npm, Cargo, uv, Poetry, pip, Go and Bundler name a package by its folder. */
const PATH_DEPENDENCY =
  /(?:"(?:file|link|portal):|\bpath *[=:] *["']|=> *|^(?:-e|--editable|use) +)(\.\.\/[^\s"']*|\/[^\s"']+)/gm;
const NAMES_DEPENDENCIES = /^(package\.json|Cargo\.toml|pyproject\.toml|requirements.*\.txt|go\.(mod|work)|Gemfile)$/;

export const isManifest = (path: string): boolean => MANIFEST.test(path) && !isDependency(path);

interface Project {
  has(path: string): boolean;
  /** One of `READ`; empty if it is missing. */
  text(path: (typeof READ)[number]): string;
}

interface Install {
  command: string;
  /** Paths that the install makes. If one exists, it has been run. Empty if it installs outside the project. */
  leaves: string[];
  /** A lockfile or a list of packages says that this is the folder to install in. */
  isLocked?: boolean;
}

const READ = ["package.json", "requirements.txt", "pyproject.toml", "Cargo.lock", "go.mod"] as const;
const NEEDS_NPM_INSTALL = /"(dependencies|devDependencies|optionalDependencies|workspaces)"\s*:\s*[{[]\s*"/;

function javascript({ has, text }: Project): Install | undefined {
  if (!NEEDS_NPM_INSTALL.test(text("package.json")) && !has("pnpm-workspace.yaml")) return undefined;
  const commands: [lockfile: string, command: string][] = [
    ["pnpm-lock.yaml", "pnpm install --frozen-lockfile"],
    ["bun.lock", "bun install --frozen-lockfile"],
    ["bun.lockb", "bun install --frozen-lockfile"],
    ["yarn.lock", has(".yarnrc.yml") ? "yarn install --immutable" : "yarn install --frozen-lockfile"],
    ["package-lock.json", "npm ci"],
    ["npm-shrinkwrap.json", "npm ci"],
  ];
  const locked = commands.find(([lockfile]) => has(lockfile))?.[1];
  const isLocked = Boolean(locked) || text("package.json").includes('"workspaces"');
  return {
    command: locked ?? "npm install --no-package-lock",
    // Yarn 4 keeps packages in the home folder unless told otherwise, and those do not come along.
    leaves: ["node_modules", ".yarn/cache"],
    isLocked,
  };
}

function python({ has, text }: Project): Install | undefined {
  const leaves = [".venv", "venv/pyvenv.cfg", "env/pyvenv.cfg"];
  if (has("uv.lock")) return { command: "uv sync --frozen", leaves };
  if (has("poetry.lock"))
    return { command: "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction", leaves };
  if (!/^\s*[^#\s]/m.test(text("requirements.txt"))) return undefined;
  const isPackage = has("setup.py") || text("pyproject.toml").includes("[build-system]");
  const install = ".venv/bin/pip install --ignore-installed -r requirements.txt";
  const own = isPackage ? " && { .venv/bin/pip install --no-deps -e . || true; }" : "";
  // The user's test runner may be outside the project.
  return { command: `python3 -m venv --system-site-packages .venv && ${install}${own}`, leaves };
}

/** Every sandbox would otherwise compile the standard library again. The project's own code stays out of this cache. */
const COMPILE_GO_IMPORTS = `{ go list -e -deps -test -f '{{if not (or .ForTest .Error (and .Module .Module.Main))}}{{.ImportPath}}{{end}}' ./... | xargs -r go build || true; }`;

function go({ has, text }: Project): Install | undefined {
  if (!has("go.mod")) return undefined;
  const downloads = /^require\b/m.test(text("go.mod")) && !has("vendor/modules.txt");
  return { command: `${downloads ? "go mod download && " : ""}${COMPILE_GO_IMPORTS}`, leaves: [] };
}

/** One place for each language. */
function installsOf(project: Project): (Install | false | undefined)[] {
  const { has, text } = project;
  const hasCrates = /^source = /m.test(text("Cargo.lock"));
  // Bundler finds vendor/bundle only through its config, which comes along only if it is not ignored.
  const gems = has(".bundle/config") ? ["vendor/bundle"] : [];
  return [
    javascript(project),
    python(project),
    hasCrates && { command: "cargo fetch --locked", leaves: [] },
    go(project),
    has("Gemfile.lock") && { command: "bundle config set --local path vendor/bundle && bundle install", leaves: gems },
    has("composer.lock") && { command: "composer install --no-interaction", leaves: ["vendor/autoload.php"] },
  ];
}

export interface DependencyState {
  /** Equal for commits whose manifests install the same things. */
  manifestHash: string;
  defaultCommand?: string;
  /** The dependency layer has what the default command would install. True too when there is nothing to install. */
  installed: boolean;
}

type Manifest = [path: string, version?: Version];

/** The part of each manifest that affects an install. */
async function meaningsOf(git: Git, manifests: Manifest[]): Promise<(string | undefined)[]> {
  const packages = manifests.map(([path, version]) => (nameOf(path) === "package.json" ? version : undefined));
  const texts = await readTexts(git, packages);
  return manifests.map(([path, version], at) =>
    texts[at] ? installFields(texts[at], !path.includes("/")) : version?.id,
  );
}

/** The manifests whose change calls for another install. */
export async function changedManifests(git: Git, base: string, commit: string): Promise<string[]> {
  const changes = (await diffTrees(git, base, commit)).filter(({ path }) => isManifest(path));
  const manifestsOn = (side: "before" | "after"): Manifest[] => changes.map((change) => [change.path, change[side]]);
  const [before, after] = await Promise.all([
    meaningsOf(git, manifestsOn("before")),
    meaningsOf(git, manifestsOn("after")),
  ]);
  return changes.filter((_, at) => before[at] !== after[at]).map(({ path }) => path);
}

let latest: { key: string; manifests: Promise<Map<string, Version>> } | undefined;

/** Making one sandbox asks twice, and in a large repository the list takes long. */
function manifestsIn({ store }: Snapshot, commit: string): Promise<Map<string, Version>> {
  const key = `${store} ${commit}`;
  if (latest?.key !== key) latest = { key, manifests: listMatching({ gitDir: store }, commit, LISTED_NAME) };
  latest.manifests.catch(() => (latest = undefined));
  return latest.manifests;
}

export const manifestsOf = async (snapshot: Snapshot): Promise<string[]> =>
  [...(await manifestsIn(snapshot, snapshot.base)).keys()].filter((path) => !isDependency(path));

export async function readSnapshotFile({ store, base }: Snapshot, path: string): Promise<string | undefined> {
  const git = { gitDir: store };
  await using objects = new ObjectStore(git, formatOf(base));
  const version = await objects.findFile((await objects.readCommit(base)).tree, path);
  return version && (await readTexts(git, [version]))[0];
}

/** The folders outside the project that its manifests name as dependencies. */
export async function dependenciesOutside(snapshot: Snapshot): Promise<string[]> {
  const { store, base, workdir = "" } = snapshot;
  const isInUse = (folder: string): boolean =>
    `${workdir}/`.startsWith(folder && `${folder}/`) || `${folder}/`.startsWith(workdir && `${workdir}/`);
  const manifests = [...(await manifestsIn(snapshot, base))].filter(
    ([path]) =>
      NAMES_DEPENDENCIES.test(nameOf(path)) && isInUse(parentOf(path)) && !isTestFile(path) && !isDependency(path),
  );
  const texts = await readTexts(
    { gitDir: store },
    manifests.map(([, version]) => version),
  );
  return manifests.flatMap(([path], at) => {
    const named = Array.from(
      texts[at]?.replace(/^\s*(#|\/\/).*/gm, "").matchAll(PATH_DEPENDENCY) ?? [],
      ([, folder = ""]) => folder,
    );
    const outside = named.filter(
      (folder) => folder.startsWith("/") || posix.join(parentOf(path), folder).startsWith(".."),
    );
    return [...new Set(outside)].map((folder) => `${folder} in ${path}`);
  });
}

export async function describeDependencies(snapshot: Snapshot, commit: string): Promise<DependencyState> {
  const { store, base, dependencyLayer, workdir = "" } = snapshot;
  const git = { gitDir: store };
  const entries = await manifestsIn(snapshot, commit);
  const manifests = [...entries].filter(([path]) => isManifest(path));
  const folders = foldersUpFrom(workdir);
  const toRead = folders.flatMap((folder) => READ.map((name) => entries.get(childOf(folder, name))));
  const [texts, meanings] = await Promise.all([readTexts(git, toRead), meaningsOf(git, manifests)]);
  const byFolder = folders.map((folder, at) =>
    installsOf({
      has: (path) => entries.has(childOf(folder, path)),
      text: (name) => texts[at * READ.length + READ.indexOf(name)] ?? "",
    }).map((install) => install && { ...install, folder }),
  );
  // Each language installs in the nearest folder that has its lockfile, from the package up.
  const installs = (byFolder[0] ?? []).flatMap((_, language) => {
    const found = byFolder.flatMap((own) => own[language] || []);
    return found.find(({ isLocked = true }) => isLocked) ?? found[0] ?? [];
  });
  const manifestHash = cacheKey([manifests.map(([path]) => path), meanings, workdir]);
  // The layer was installed for the source's manifests, not for what an agent made of them.
  const isCurrent = commit === base || (await changedManifests(git, base, commit)).length === 0;
  await using objects = new ObjectStore(git, formatOf(base));
  const isThere = async (path: string): Promise<boolean> =>
    layerHas(dependencyLayer, path) ||
    (await objects.find((await objects.readCommit(commit)).tree, path)) !== undefined;
  let installed = true;
  for (const { leaves, folder } of installs)
    installed &&= isCurrent && (await Promise.all(leaves.map((path) => isThere(childOf(folder, path))))).includes(true);
  const commands = installs.map(({ command, folder }) =>
    folder === workdir ? command : `(cd ${posix.relative(`/${workdir}`, `/${folder}`)} && ${command})`,
  );
  return { manifestHash, defaultCommand: commands.join(" && ") || undefined, installed };
}
