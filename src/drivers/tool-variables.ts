import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { fieldsOf, pick } from "../base/fields.ts";
import type { CallerEnv } from "../base/local-engine.ts";
import { tryRead } from "../base/try-read.ts";
import { isWithin } from "../workspace/tree/paths.ts";

export const SYSTEM_PATH = ["/usr/local/sbin", "/usr/local/bin", "/usr/sbin", "/usr/bin", "/sbin", "/bin"];

/** Version managers look under HOME unless told, and a sandbox has another HOME. */
const MANAGER_FOLDERS: Record<string, string> = {
  PYENV_ROOT: ".pyenv",
  RBENV_ROOT: ".rbenv",
  RUSTUP_HOME: ".rustup",
  VOLTA_HOME: ".volta",
  ASDF_DATA_DIR: ".asdf",
  MISE_DATA_DIR: ".local/share/mise",
  UV_PYTHON_INSTALL_DIR: ".local/share/uv/python",
  PLAYWRIGHT_BROWSERS_PATH: ".cache/ms-playwright",
  PUPPETEER_CACHE_DIR: ".cache/puppeteer",
};

const PATH_VARIABLES = ["JAVA_HOME"];

/** WSL puts Windows's PATH after its own. Its programs cannot run in a sandbox, and its folders are slow to list. */
function isOnWindowsDrive(entry: string): boolean {
  const drive = /^.*?\/mnt\/[a-z](?=\/)/.exec(entry)?.[0];
  return drive !== undefined && ["Windows", "System Volume Information"].some((name) => existsSync(join(drive, name)));
}

export function searchPath(caller: CallerEnv): string[] {
  const own = (caller.PATH ?? "").split(":").filter((entry) => isAbsolute(entry) && !isOnWindowsDrive(entry));
  return [...new Set([...own, ...SYSTEM_PATH])];
}

/** The folders that `pip install --user` fills, by their place in a home folder. */
export function userSitePackages({ HOME, PYTHONUSERBASE }: CallerEnv): [inHome: string, folder: string][] {
  const lib = join(PYTHONUSERBASE || join(HOME ?? "/", ".local"), "lib");
  const names = existsSync(lib) ? readdirSync(lib).filter((name) => name.startsWith("python3")) : [];
  return names.map((name) => [`.local/lib/${name}/site-packages`, join(lib, name, "site-packages")]);
}

/** The versions that the shims of mise and asdf run. The rest of mise's settings may hold secrets. */
function chosenVersions({ HOME = "/", XDG_CONFIG_HOME }: CallerEnv): Record<string, string> {
  const read = (path: string): string | undefined => tryRead(() => readFileSync(path, "utf8"));
  const mise = read(join(XDG_CONFIG_HOME || join(HOME, ".config"), "mise/config.toml"));
  const tools = mise && tryRead(() => Bun.TOML.stringify(pick(fieldsOf(Bun.TOML.parse(mise)), ["tools"])));
  const asdf = read(join(HOME, ".tool-versions"));
  return { ...(tools && { ".config/mise/config.toml": tools }), ...(asdf && { ".tool-versions": asdf }) };
}

/** Python finds the user's packages, while those that the agent installs go to the sandbox's own home. */
export function homeFiles(caller: CallerEnv): Record<string, string> {
  const addSite = (folder: string): string => `import site; site.addsitedir(${JSON.stringify(folder)})\n`;
  const sites = userSitePackages(caller).map(([inHome, folder]) => [`${inHome}/tangle.pth`, addSite(folder)]);
  return { ...Object.fromEntries(sites), ...chosenVersions(caller) };
}

/** The variables that point at the user's toolchains and browsers, each to something that exists. */
export function toolLocations(caller: CallerEnv): Record<string, string> {
  const locations: Record<string, string> = {};
  for (const name of [...Object.keys(MANAGER_FOLDERS), ...PATH_VARIABLES]) {
    const usual = MANAGER_FOLDERS[name];
    const path = caller[name] ?? (usual && caller.HOME && join(caller.HOME, usual));
    if (path && isAbsolute(path) && existsSync(path)) locations[name] = path;
  }
  return locations;
}

/**
 * What a sandbox that runs this machine's own tools needs of the user's environment. A PATH entry inside the source,
 * such as an activated Python environment, moves to the workspace: a check must run the agent's version of it.
 */
export function toolVariables(
  caller: CallerEnv,
  source: string | undefined,
  workspace: string,
): Record<string, string> {
  const moved = searchPath(caller).map((entry) => {
    const real = source && existsSync(entry) ? realpathSync(entry) : entry;
    return source && isWithin(real, source) ? workspace + real.slice(source.length) : entry;
  });
  const locations = toolLocations(caller);
  // mise reads a project's versions only in a folder that it trusts.
  return {
    ...locations,
    ...(locations.MISE_DATA_DIR && { MISE_TRUSTED_CONFIG_PATHS: workspace }),
    PATH: moved.join(":"),
  };
}
