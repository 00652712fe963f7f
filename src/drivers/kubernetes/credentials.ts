import { resolve } from "node:path";
import * as v from "valibot";
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import { readUserText } from "../../formats/user-file.ts";
import { searchPath } from "../tool-variables.ts";
import type { Access, Plugin } from "./kubeconfig.ts";

const PLUGIN_TIMEOUT_MS = 60_000;
const RENEW_EARLY_MS = 10_000;
/** A plugin has no use for the model providers' keys. */
const PLUGIN_VARIABLES = /^(HOME|LANG|TZ|KUBECONFIG|(XDG|DBUS|SSH|SSL|AWS|AZURE|CLOUDSDK|GOOGLE)_\w+|\w+_proxy)$/i;

const Word = v.optional(v.string());
const PluginAnswer = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    status: v.object({ token: Word, clientCertificateData: Word, clientKeyData: Word, expirationTimestamp: Word }),
  }),
);

export interface Credentials {
  token?: string;
  cert?: string;
  key?: string;
}

const issued = new Map<string, Credentials & { renewAt: number }>();

/** A kubeconfig gives each PEM either inline or as a file. */
export async function pemOf(section: Access[keyof Access], field: string): Promise<string | undefined> {
  const [data, path] = [section[`${field}-data`], section[field]] as (string | undefined)[];
  if (data) return Buffer.from(data, "base64").toString();
  return path ? readUserText(resolve(section.folder, path)) : undefined;
}

async function runPlugin(
  plugin: Plugin,
  { cluster, user }: Access,
  env: CallerEnv,
): Promise<Credentials & { renewAt: number }> {
  const { apiVersion, command, args, installHint, provideClusterInfo } = plugin;
  const failure = (cause: string, nextStep: string): TangleError =>
    new TangleError("RUNTIME_UNAVAILABLE", `The kubeconfig's ${command} gave no credentials`, { cause, nextStep });
  const program = Bun.which(command, { PATH: env.PATH, cwd: user.folder });
  if (!program) throw failure("it is not installed", installHint ?? "Install it.");
  const authority = Buffer.from((await pemOf(cluster, "certificate-authority")) ?? "").toString("base64");
  const info = provideClusterInfo ? { server: cluster.server, "certificate-authority-data": authority } : undefined;
  const request = { apiVersion, kind: "ExecCredential", spec: { interactive: false, cluster: info } };
  const child = Bun.spawn([program, ...args], {
    env: { ...env, KUBERNETES_EXEC_INFO: JSON.stringify(request) },
    stdio: ["ignore", "pipe", "pipe"],
    timeout: PLUGIN_TIMEOUT_MS,
  });
  const [stdout, stderr, exitCode] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
  const answer = v.safeParse(PluginAnswer, stdout);
  if (exitCode !== 0 || !answer.success) {
    const cause = stderr.trim().slice(-500) || "it printed no ExecCredential";
    throw failure(cause, "It cannot ask you anything from here, so log in with it first.");
  }
  const { token, clientCertificateData: cert, clientKeyData: key, expirationTimestamp } = answer.output.status;
  const renewAt = expirationTimestamp ? Date.parse(expirationTimestamp) - RENEW_EARLY_MS : Infinity;
  return { token, cert, key, renewAt };
}

/** Files are read each time, as they are rotated. A plugin's answer is kept until it expires or is `refused`. */
export async function credentialsFor(access: Access, caller: CallerEnv, refused?: Credentials): Promise<Credentials> {
  const { user } = access;
  const token = user.tokenFile ? (await readUserText(resolve(user.folder, user.tokenFile))).trim() : user.token;
  const [cert, key] = [await pemOf(user, "client-certificate"), await pemOf(user, "client-key")];
  const plugin = user.exec;
  if (!plugin || token || cert) return { token: token || undefined, cert, key };
  const env = {
    ...Object.fromEntries(Object.entries(caller).filter(([name]) => PLUGIN_VARIABLES.test(name))),
    PATH: searchPath(caller).join(":"),
    ...Object.fromEntries(plugin.env.map(({ name, value }) => [name, value])),
  };
  const identity = JSON.stringify([access, env]);
  return oneAtATime(identity, async () => {
    const kept = issued.get(identity);
    const fresh = kept && kept !== refused && Date.now() < kept.renewAt ? kept : await runPlugin(plugin, access, env);
    issued.set(identity, fresh);
    return fresh;
  });
}
