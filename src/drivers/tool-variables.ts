import { existsSync, realpathSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import type { CallerEnv } from "../base/local-engine.ts";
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
};

const PATH_VARIABLES = ["JAVA_HOME", "NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"];

export function searchPath(caller: CallerEnv): string[] {
  return [...new Set([...(caller.PATH ?? "").split(":").filter(isAbsolute), ...SYSTEM_PATH])];
}

/** The variables that point at the user's toolchains and certificates, each to something that exists. */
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
  return { ...toolLocations(caller), PATH: moved.join(":") };
}
