// Finds the daemon the way the docker command does, then where Docker Desktop, OrbStack, Colima and Podman put it,
// and connects to it.

import { spawn } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { Duplex } from "node:stream";
import { connect as connectSecurely } from "node:tls";
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { shellJoin } from "../../base/shell.ts";
import { Tail } from "../../base/tail.ts";
import { bareHost } from "../../base/user-proxy.ts";
import { searchPath } from "../tool-variables.ts";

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

/** The user's own ssh, with their config and agent, running what the docker command would. */
function dialOverSsh(url: URL, caller: CallerEnv): Duplex {
  const socket = url.pathname.length > 1 ? ["--host", `unix://${decodeURIComponent(url.pathname)}`] : [];
  const args = [
    ...["-T", "-o", "BatchMode=yes", "-o", "ConnectTimeout=20", "-o", "ServerAliveInterval=30"],
    ...(url.username ? ["-l", decodeURIComponent(url.username)] : []),
    ...(url.port ? ["-p", url.port] : []),
    ...["--", bareHost(url), shellJoin(["docker", ...socket, "system", "dial-stdio"])],
  ];
  const env = { PATH: searchPath(caller).join(":"), HOME: caller.HOME, SSH_AUTH_SOCK: caller.SSH_AUTH_SOCK };
  const ssh = spawn("ssh", args, { env });
  const stderr = new Tail(500);
  const connection = new Duplex({
    read: () => ssh.stdout.resume(),
    // A failed write means that ssh is exiting, and its exit says why.
    write: (bytes, _encoding, done) => void ssh.stdin.write(bytes, () => done()),
    final: (done) => void ssh.stdin.end(() => done()),
    destroy(error, done) {
      ssh.kill();
      done(error);
    },
  });
  ssh.stdin.on("error", () => {});
  ssh.stderr.on("data", (bytes) => stderr.add(bytes));
  ssh.stdout.on("data", (bytes) => connection.push(bytes) || ssh.stdout.pause());
  ssh.on("error", (error) => connection.destroy(error));
  ssh.on("close", (code) => (code ? connection.destroy(new Error(stderr.text().trim())) : connection.push(null)));
  // What an HTTP agent expects of a socket.
  return Object.assign(connection, { setKeepAlive() {}, setNoDelay() {}, setTimeout() {}, ref() {}, unref() {} });
}

/** One new connection to the daemon. */
export function dial({ host, tls }: Endpoint, caller: CallerEnv): Duplex {
  if (host.startsWith("unix://")) return connect({ path: host.slice("unix://".length) });
  const url = URL.parse(host);
  if (url?.protocol === "ssh:") return dialOverSsh(url, caller);
  if (url?.protocol !== "tcp:") {
    throw new TangleError("RUNTIME_UNAVAILABLE", `${host} is not a Docker address that tangle knows`, {
      nextStep: "Set DOCKER_HOST to a unix://, tcp:// or ssh:// address.",
    });
  }
  const address = { host: bareHost(url), port: Number(url.port || (tls ? 2376 : 2375)), noDelay: true };
  if (!tls) return connect(address);
  const [ca, cert, key] = ["ca", "cert", "key"]
    .map((name) => join(tls.folder, `${name}.pem`))
    .map((path) => (existsSync(path) ? readFileSync(path) : undefined));
  return connectSecurely({ ...address, ca, cert, key, rejectUnauthorized: tls.verify });
}
