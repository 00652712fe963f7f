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
import type { Endpoint } from "./endpoint.ts";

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
