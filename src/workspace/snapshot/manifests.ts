// What a project says it depends on, and the command that installs it.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { diffTrees, listTree, MODE, readTexts, type Version } from "../git/objects.ts";
import type { Git } from "../git/run.ts";
import { isDependency } from "../git/tool-output.ts";
import { nameOf } from "../tree/paths.ts";
import { cacheKey } from "./cache.ts";
import { installFields } from "./package-json.ts";
import type { Snapshot } from "./snapshot-types.ts";

const MANIFEST = new RegExp(
  `(^|/)(${[
    "package(-lock)?\\.json|npm-shrinkwrap\\.json|pnpm-(lock|workspace)\\.yaml|yarn\\.lock|bun\\.lockb?",
    "\\.npmrc|\\.yarnrc(\\.yml)?|patches/[^/]+\\.patch",
    "pyproject\\.toml|(uv|poetry)\\.lock|requirements[^/]*\\.txt|requirements/[^/]+\\.txt|setup\\.(py|cfg)|Pipfile(\\.lock)?",
    "Cargo\\.(toml|lock)|go\\.(mod|sum|work)|Gemfile(\\.lock)?|[^/]+\\.gemspec|composer\\.(json|lock)",
    "pom\\.xml|(build|settings)\\.gradle(\\.kts)?",
  ].join("|")})$`,
);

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
}

const READ = ["package.json", "requirements.txt", "Cargo.lock", "go.mod"] as const;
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
  const command = commands.find(([lockfile]) => has(lockfile))?.[1] ?? "npm install --no-package-lock";
  return { command, leaves: ["node_modules", ".pnp.cjs", ".pnp.js"] };
}

function python({ has, text }: Project): Install | undefined {
  const leaves = [".venv", "venv/pyvenv.cfg", "env/pyvenv.cfg"];
  if (has("uv.lock")) return { command: "uv sync --frozen", leaves };
  if (has("poetry.lock"))
    return { command: "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install --no-interaction", leaves };
  if (!/^\s*[^#\s]/m.test(text("requirements.txt"))) return undefined;
  return { command: "python3 -m venv .venv && .venv/bin/pip install -r requirements.txt", leaves };
}

function installsOf(project: Project): Install[] {
  const { has, text } = project;
  const hasCrates = /^source = /m.test(text("Cargo.lock"));
  const hasGoModules = /^require\b/m.test(text("go.mod")) && !has("vendor/modules.txt");
  // Bundler finds vendor/bundle only through its config, which comes along only if it is not ignored.
  const gems = has(".bundle/config") ? ["vendor/bundle"] : [];
  return [
    javascript(project),
    python(project),
    hasCrates && { command: "cargo fetch --locked", leaves: [] },
    hasGoModules && { command: "go mod download", leaves: ["vendor/modules.txt"] },
    has("Gemfile.lock") && { command: "bundle config set --local path vendor/bundle && bundle install", leaves: gems },
    has("composer.lock") && { command: "composer install --no-interaction", leaves: ["vendor/autoload.php"] },
  ].flatMap((install) => install || []);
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

export async function describeDependencies(snapshot: Snapshot, commit: string): Promise<DependencyState> {
  const { store, base, dependencyLayer } = snapshot;
  const git = { gitDir: store };
  const entries = await listTree(git, commit);
  const manifests = [...entries].filter(([path, { mode }]) => mode !== MODE.tree && isManifest(path));
  const toRead = READ.map((path) => entries.get(path));
  const [texts, meanings] = await Promise.all([readTexts(git, toRead), meaningsOf(git, manifests)]);
  const installs = installsOf({ has: (path) => entries.has(path), text: (path) => texts[READ.indexOf(path)] ?? "" });
  const manifestHash = cacheKey([manifests.map(([path]) => path), meanings]);
  // The layer was installed for the source's manifests, not for what an agent made of them.
  const isCurrent = commit === base || (await changedManifests(git, base, commit)).length === 0;
  const isThere = (path: string): boolean =>
    entries.has(path) || (dependencyLayer !== undefined && existsSync(join(dependencyLayer, "workspace", path)));
  const installed = installs.every(({ leaves }) => isCurrent && leaves.some(isThere));
  const defaultCommand = installs.map(({ command }) => command).join(" && ") || undefined;
  return { manifestHash, defaultCommand, installed };
}
