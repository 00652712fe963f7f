import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { TangleError } from "../base/errors.ts";
import { selfCommand } from "../base/local-engine.ts";
import { SANDBOX_NAME } from "../base/names.ts";
import { shellJoin } from "../base/shell.ts";
import { sshIsOff, sshUrl } from "../base/ssh.ts";
import { flag, usageError } from "../cli/flags.ts";
import { getSandbox } from "../client/sandboxes.ts";
import type { Target } from "../client/target.ts";
import { clientCommand } from "./shared/command.ts";
import { BOX } from "./shared/flags.ts";

/** ssh's options that take the next word, unless their value is in the same one. */
const TAKES_VALUE = /[BbcDEeFIiJLlmOoPpQRSWw]/;

/** A host's words go into a config file and a shell command, so they have to be plain. */
function plain(word: string): string {
  if (/^\w[\w.-]*$/.test(word)) return word;
  throw new TangleError("UNAVAILABLE", "The host named the sandbox or its user in a way that ssh cannot take");
}

/** Never the host's own `proxyCommand`, which would run whatever it liked here. An editor's ssh has another PATH and no TANGLE_HOME. */
function proxyCommand(target: Target, id: string): string {
  const self = selfCommand("engine").slice(0, -2);
  const where = target.kind === "local" ? ["--local", id] : [sshUrl(target.baseUrl, id)];
  return shellJoin(["env", `TANGLE_HOME=${target.home}`, ...self, "ssh-proxy", ...where]);
}

function settingsOf(target: Target, id: string, user: string, identityFile?: string): [string, string][] {
  const literal = (text: string): string => text.replaceAll("%", "%%");
  const identity = identityFile && {
    IdentityFile: JSON.stringify(literal(resolve(identityFile))),
    IdentitiesOnly: "yes",
  };
  return Object.entries({
    User: user,
    ProxyCommand: literal(proxyCommand(target, id)),
    ...identity,
    // The way there is already private, and the key is new for each connection.
    ...{ StrictHostKeyChecking: "no", UserKnownHostsFile: "/dev/null", LogLevel: "ERROR" },
    // Whatever runs in the sandbox could use any of these.
    ...{ ForwardAgent: "no", ForwardX11: "no", GSSAPIDelegateCredentials: "no", PreferredAuthentications: "publickey" },
  });
}

/** `-A` would win over our `ForwardAgent no`. */
function asksForAgent([word = "", ...rest]: string[]): boolean {
  if (!/^-\w/.test(word)) return false;
  const at = word.search(TAKES_VALUE);
  return (
    word.slice(0, at < 0 ? undefined : at).includes("A") || asksForAgent(rest.slice(at === word.length - 1 ? 1 : 0))
  );
}

export default clientCommand({
  details:
    "The sandbox has to be made with `--ssh`. ssh's exit code becomes tangle's. Your SSH agent is never forwarded. With the entry from `--config` at the top of `~/.ssh/config`, scp, sftp, rsync and editors reach the sandbox as `tangle-<name>`.",
  args: {
    box: BOX,
    args: { description: "Options for ssh, and then a command to run", optional: true, rest: "after --" },
  },
  flags: {
    identityFile: flag.string("file", "The private key to use", { short: "i" }),
    print: flag.boolean("Print the ssh command in place of running it"),
    config: flag.boolean("Print an entry for ~/.ssh/config", { conflicts: ["print"] }),
  },
  examples: [
    "tangle ssh my-box",
    "tangle ssh my-box -i ~/.ssh/work -- git status",
    "tangle ssh my-box -- -N -L 5432:localhost:5432",
    "tangle ssh my-box --config",
  ],
  check({ args, flags }) {
    if (flags.config && args.args.length > 0) throw usageError("--config takes no arguments for ssh");
    if (asksForAgent(args.args))
      throw usageError("-A cannot be used", { cause: "anything in the sandbox could sign in with your keys" });
  },
  async run({ args, flags, client, globals, signal }) {
    const { target } = client;
    const { identityFile } = flags;
    if (globals.json && !flags.print && !flags.config)
      throw usageError("--json needs --print or --config", { nextStep: "For a command's output, use tangle exec." });
    if (identityFile && !existsSync(identityFile)) throw usageError(`There is no file ${identityFile}`);
    const { id, name, connection } = await getSandbox(client, args.box);
    if (!connection?.ssh) throw sshIsOff(args.box);
    const settings = settingsOf(target, plain(id), plain(connection.ssh.username), identityFile);
    if (flags.config) {
      const host = `tangle-${SANDBOX_NAME.pattern.test(name ?? "") ? name : id}`;
      const config = [`Host ${host}`, ...settings.map((setting) => `  ${setting.join(" ")}`)].join("\n");
      return { data: { host, config }, text: config };
    }
    const argv = ["ssh", ...settings.flatMap((setting) => ["-o", setting.join("=")]), `tangle-${id}`, ...args.args];
    if (flags.print) return { data: { command: shellJoin(argv), argv }, text: shellJoin(argv) };
    if (!Bun.which("ssh"))
      throw new TangleError("NOT_FOUND", "There is no ssh on your PATH", { nextStep: "Install OpenSSH's client." });
    // A key from --api-key stays off the command line.
    const env = { ...process.env, ...(globals.apiKey && { TANGLE_SSH_PROXY_AUTH_TOKEN: globals.apiKey }) };
    const exitCode = await Bun.spawn(argv, { env, signal, stdio: ["inherit", "inherit", "inherit"] }).exited;
    return { data: { exitCode }, exitCode };
  },
});
