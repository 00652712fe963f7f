// Finds the cluster, and the credentials for it, the way kubectl does.
import { existsSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import * as v from "valibot";
import { parse, YAMLError } from "yaml";
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import { validate } from "../../base/validate.ts";
import { readUserText } from "../../formats/user-file.ts";
import { searchPath } from "../tool-variables.ts";

const SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount";

const Word = v.nullish(v.string());
const Server = v.looseObject({
  server: v.pipe(v.string(), v.url("must be a URL")),
  "certificate-authority": Word,
  "certificate-authority-data": Word,
  "insecure-skip-tls-verify": v.nullish(v.boolean()),
  "tls-server-name": Word,
  "proxy-url": Word,
});
const Plugin = v.object({
  apiVersion: v.string(),
  command: v.string(),
  args: v.nullish(v.array(v.string()), []),
  env: v.nullish(v.array(v.object({ name: v.string(), value: v.string() })), []),
  installHint: Word,
  provideClusterInfo: v.nullish(v.boolean()),
});
const User = v.looseObject({
  token: Word,
  tokenFile: Word,
  "client-certificate": Word,
  "client-certificate-data": Word,
  "client-key": Word,
  "client-key-data": Word,
  exec: v.nullish(Plugin),
});
const Context = v.object({ cluster: v.string(), user: Word, namespace: Word });
const Entries = v.nullish(v.array(v.looseObject({ name: v.string() })), []);
const File = v.object({ "current-context": Word, clusters: Entries, users: Entries, contexts: Entries });

type Plugin = v.InferOutput<typeof Plugin>;
type Kubeconfig = v.InferOutput<typeof File> & { path: string };

/** Stored with a sandbox, so that it stays on its cluster when the user's context changes. It holds no secret. */
export interface Address {
  /** With none, it is the cluster that this program runs in. */
  files: string[];
  context: string;
  namespace: string;
}

/** Paths in each are relative to the folder of its own file. */
interface Access {
  cluster: v.InferOutput<typeof Server> & { folder: string };
  user: v.InferOutput<typeof User> & { folder: string };
}

async function readKubeconfig(path: string): Promise<Kubeconfig> {
  const [text, what] = [await readUserText(path), `${path} is not a valid kubeconfig`];
  let document: unknown;
  try {
    document = parse(text, { logLevel: "error" });
  } catch (thrown) {
    // The parser's own words may quote the file, which holds secrets.
    const line = thrown instanceof YAMLError ? thrown.linePos?.[0].line : undefined;
    throw new TangleError("FILE_INVALID", what, { cause: `it is not YAML${line ? ` at line ${line}` : ""}` });
  }
  return { ...validate(File, document ?? {}, "FILE_INVALID", what), path };
}

/** The first file to define a name wins. */
function entry<Shape extends object>(
  configs: Kubeconfig[],
  kind: "cluster" | "user" | "context",
  name: string,
  schema: v.GenericSchema<unknown, Shape>,
): Shape & { folder: string } {
  for (const { path, [`${kind}s` as const]: entries } of configs) {
    const found = entries.find((one) => one.name === name);
    const what = `The ${kind} ${name} in ${path} is not valid`;
    if (found) return { ...validate(schema, found[kind] ?? {}, "FILE_INVALID", what), folder: dirname(path) };
  }
  throw new TangleError("RUNTIME_UNAVAILABLE", `The kubeconfig has no ${kind} named ${name}`, {
    fix: "kubectl config get-contexts",
  });
}

export async function findAddress(caller: CallerEnv, chosen: Partial<Omit<Address, "files">>): Promise<Address> {
  const named = caller.KUBECONFIG?.split(delimiter).filter(Boolean) ?? [];
  const candidates = named.length > 0 ? named : [join(caller.HOME ?? "/", ".kube/config")];
  const files = candidates.map((path) => resolve(path)).filter((path) => existsSync(path));
  if (files.length === 0) {
    if (named.length === 0 && caller.KUBERNETES_SERVICE_HOST && existsSync(`${SERVICE_ACCOUNT}/token`)) {
      const namespace = chosen.namespace ?? (await readUserText(`${SERVICE_ACCOUNT}/namespace`)).trim();
      return { files, context: "in-cluster", namespace };
    }
    throw new TangleError("RUNTIME_UNAVAILABLE", "No Kubernetes cluster is set up", {
      cause: `there is no ${candidates.join(" or ")}`,
      nextStep: "Point KUBECONFIG at your cluster's kubeconfig.",
    });
  }
  const configs = await Promise.all(files.map(readKubeconfig));
  const context = chosen.context ?? configs.map((config) => config["current-context"]).find(Boolean);
  if (!context) {
    throw new TangleError("RUNTIME_UNAVAILABLE", "The kubeconfig has no current context", {
      fix: "kubectl config use-context <name>",
    });
  }
  const { namespace } = entry(configs, "context", context, Context);
  return { files, context, namespace: chosen.namespace ?? (namespace || "default") };
}

function inCluster({ KUBERNETES_SERVICE_HOST: host = "", KUBERNETES_SERVICE_PORT: port = "443" }: CallerEnv): Access {
  const server = `https://${host.includes(":") ? `[${host}]` : host}:${port}`;
  return {
    cluster: { server, "certificate-authority": "ca.crt", folder: SERVICE_ACCOUNT },
    user: { tokenFile: "token", folder: SERVICE_ACCOUNT },
  };
}

export async function readAccess({ files, context }: Address, caller: CallerEnv): Promise<Access> {
  if (files.length === 0) return inCluster(caller);
  const configs = await Promise.all(files.filter((path) => existsSync(path)).map(readKubeconfig));
  const names = entry(configs, "context", context, Context);
  const user: Access["user"] = names.user ? entry(configs, "user", names.user, User) : { folder: "/" };
  // Going on without one of these would act as somebody else.
  const unknown = ["auth-provider", "username", "as"].find((field) => user[field]);
  if (unknown) {
    throw new TangleError("RUNTIME_UNAVAILABLE", `The kubeconfig's user ${names.user} has "${unknown}"`, {
      nextStep: "Use a token, a client certificate or an exec plugin.",
    });
  }
  return { cluster: entry(configs, "cluster", names.cluster, Server), user };
}

const PLUGIN_TIMEOUT_MS = 60_000;
const RENEW_EARLY_MS = 10_000;
/** A plugin has no use for the model providers' keys. */
const PLUGIN_VARIABLES = /^(HOME|LANG|TZ|KUBECONFIG|(XDG|DBUS|SSH|SSL|AWS|AZURE|CLOUDSDK|GOOGLE)_\w+|\w+_proxy)$/i;

const Text = v.optional(v.string());
const PluginAnswer = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    status: v.object({ token: Text, clientCertificateData: Text, clientKeyData: Text, expirationTimestamp: Text }),
  }),
);

export interface Credentials {
  token?: string;
  cert?: string;
  key?: string;
}

type Issued = Credentials & { renewAt: number };

const issued = new Map<string, Issued>();

/** A kubeconfig gives each PEM either inline or as a file. */
export async function pemOf(section: Access[keyof Access], field: string): Promise<string | undefined> {
  const [data, path] = [section[`${field}-data`], section[field]] as (string | undefined)[];
  if (data) return Buffer.from(data, "base64").toString();
  return path ? readUserText(resolve(section.folder, path)) : undefined;
}

async function runPlugin(plugin: Plugin, { cluster, user }: Access, env: CallerEnv): Promise<Issued> {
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
