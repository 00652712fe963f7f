// One SSH connection: OpenSSH's own server on the stream, as the sandbox's user, listening nowhere.
import { generateKeyPairSync } from "node:crypto";
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { TangleError } from "../base/errors.ts";
import { shellQuote } from "../base/shell.ts";
import type { ToSsh } from "../channel/network.ts";
import type { Layout } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";
import type { Jobs } from "./jobs.ts";

const SERVER_FOLDERS = "/usr/sbin:/usr/bin:/usr/local/sbin:/sbin";
const SFTP_FOLDERS = ["/usr/lib/openssh", "/usr/libexec/openssh", "/usr/lib/ssh", "/usr/libexec/ssh", "/usr/libexec"];
const SETTINGS = [
  "AuthenticationMethods publickey",
  // The files are under /tmp, which everybody may write to.
  "StrictModes no",
  "AllowAgentForwarding no",
  "X11Forwarding no",
  "PrintMotd no",
  "LogLevel ERROR",
];

const missing = (what: string): TangleError =>
  new TangleError("RUNTIME_UNAVAILABLE", `SSH needs ${what} in the sandbox`, {
    nextStep:
      "Install bash and your distribution's openssh-server: in the image, or for the local runtime on the engine's machine. Its service need not run.",
  });

/** sshd turns a user away whose login shell is missing, and tells the client only that its key was refused. */
function requireLoginShell(): void {
  const accounts = readFileSync("/etc/passwd", "utf8").split("\n");
  const shell = accounts.map((line) => line.split(":")).find(([, , uid]) => uid === `${process.getuid?.()}`)?.[6];
  if (shell && !existsSync(shell)) throw missing(shell);
}

/** sshd starts a session in the home folder, with variables of its own. A login shell would replace the PATH. */
function sessionScript({ env, shell }: ToSsh, cwd: string): string {
  const variables = Object.entries({ SHELL: shell, ...env }).filter(([name]) => /^(?!TERM$)[A-Za-z_]\w*$/.test(name));
  return [
    ...variables.map(([name, value]) => `export ${name}=${shellQuote(value)}`),
    `cd ${shellQuote(cwd)}`,
    `[ -z "$SSH_ORIGINAL_COMMAND" ] && exec ${shellQuote(shell)}`,
    `exec ${shellQuote(shell)} -c "$SSH_ORIGINAL_COMMAND"`,
  ].join("\n");
}

export async function serveSsh(request: ToSsh, stream: Stream, jobs: Jobs, layout: Layout): Promise<void> {
  const sshd = Bun.which("sshd", { PATH: `${SERVER_FOLDERS}:${request.env.PATH}` });
  if (!sshd) throw missing("sshd");
  requireLoginShell();
  const folders = [...SFTP_FOLDERS, join(sshd, "../../libexec")];
  // The built-in one cannot be started by the session's script.
  const sftp = Bun.which("sftp-server", { PATH: folders.join(":") });
  const folder = mkdtempSync(join(tmpdir(), "tangle-ssh-"));
  const file = (name: string, text: string): string => {
    writeFileSync(join(folder, name), `${text}\n`, { mode: 0o600 });
    return join(folder, name);
  };
  try {
    // Nobody checks it: the channel is what proves which sandbox this is.
    const { privateKey } = generateKeyPairSync("ec", { namedCurve: "P-256" });
    const config = [
      ...SETTINGS,
      `HostKey ${file("host-key", String(privateKey.export({ type: "sec1", format: "pem" })))}`,
      `AuthorizedKeysFile ${file("keys", request.publicKeys.join("\n"))}`,
      `ForceCommand exec /bin/sh ${file("session", sessionScript(request, layout.cwd ?? layout.workspace))}`,
      ...(sftp ? [`Subsystem sftp ${sftp}`] : []),
    ];
    const argv = [sshd, "-i", "-e", "-f", file("config", config.join("\n"))];
    // As a shell, so that tmux and an editor's server outlive the connection.
    const job = { jobId: request.jobId, argv, cwd: "/", env: {}, stdin: true, shell: true };
    await jobs.spawn({ op: "spawn", ...job }, stream);
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
