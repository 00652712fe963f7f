// Finds the daemon the way the docker command does, then where Docker Desktop, OrbStack, Colima and Podman put it.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";

export interface Endpoint {
  /** `unix://`, `tcp://` or `ssh://`. */
  host: string;
  /** For `tcp://`: the folder of ca.pem, cert.pem and key.pem. */
  tls?: { folder: string; verify: boolean };
}

const HOME_SOCKETS = [
  ".docker/run/docker.sock",
  ".docker/desktop/docker.sock",
  ".orbstack/run/docker.sock",
  ".colima/default/docker.sock",
  ".config/colima/default/docker.sock",
  ".rd/docker.sock",
  ".local/share/containers/podman/machine/podman.sock",
];
const DEFAULT_SOCKET = "/var/run/docker.sock";

function readJson<Shape>(path: string): Partial<Shape> | undefined {
  if (!existsSync(path)) return undefined;
  try {
    return JSON.parse(readFileSync(path, "utf8").trim() || "{}") ?? {};
  } catch {
    throw new TangleError("FILE_INVALID", `${path} is not JSON`, { nextStep: "Mend it, or set DOCKER_HOST." });
  }
}

function fromContext(configFolder: string, name: string): Endpoint {
  const key = Bun.SHA256.hash(name, "hex");
  type Meta = { Endpoints: { docker?: { Host?: string; SkipTLSVerify?: boolean } } };
  const docker = readJson<Meta>(join(configFolder, "contexts/meta", key, "meta.json"))?.Endpoints?.docker;
  if (!docker?.Host) {
    throw new TangleError("RUNTIME_UNAVAILABLE", `There is no Docker context named ${name}`, {
      nextStep: "Choose one that exists, or set DOCKER_HOST.",
      fix: "docker context ls",
    });
  }
  const folder = join(configFolder, "contexts/tls", key, "docker");
  const secure = existsSync(folder) || docker.SkipTLSVerify;
  return { host: docker.Host, tls: secure ? { folder, verify: !docker.SkipTLSVerify } : undefined };
}

function usualSockets({ HOME = "/", XDG_RUNTIME_DIR }: CallerEnv): string[] {
  const rootless = (name: string): string[] => (XDG_RUNTIME_DIR ? [join(XDG_RUNTIME_DIR, name)] : []);
  const docker = [...HOME_SOCKETS.map((path) => join(HOME, path)), ...rootless("docker.sock"), DEFAULT_SOCKET];
  return [...docker, ...rootless("podman/podman.sock"), "/run/podman/podman.sock"];
}

/** Where to look, best first. What the user chose is the only place; otherwise a socket may be left from a daemon that quit. */
export function findEndpoints(caller: CallerEnv, exists: (path: string) => boolean = existsSync): Endpoint[] {
  const configFolder = caller.DOCKER_CONFIG || join(caller.HOME ?? "/", ".docker");
  if (caller.DOCKER_HOST) {
    const verify = Boolean(caller.DOCKER_TLS_VERIFY);
    const tls = verify || caller.DOCKER_TLS ? { folder: caller.DOCKER_CERT_PATH || configFolder, verify } : undefined;
    return [{ host: caller.DOCKER_HOST, tls }];
  }
  const context =
    caller.DOCKER_CONTEXT || readJson<{ currentContext: string }>(join(configFolder, "config.json"))?.currentContext;
  if (context && context !== "default") return [fromContext(configFolder, context)];
  if (caller.CONTAINER_HOST) return [{ host: caller.CONTAINER_HOST }];
  const found = usualSockets(caller).filter((path) => exists(path));
  return (found.length > 0 ? found : [DEFAULT_SOCKET]).map((path) => ({ host: `unix://${path}` }));
}
