// Finds the cluster the way kubectl does.
import { existsSync } from "node:fs";
import { delimiter, dirname, join, resolve } from "node:path";
import * as v from "valibot";
import { parse, YAMLError } from "yaml";
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { validate } from "../../base/validate.ts";
import { readUserText } from "../../formats/user-file.ts";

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

export type Plugin = v.InferOutput<typeof Plugin>;
type Kubeconfig = v.InferOutput<typeof File> & { path: string };

/** Stored with a sandbox, which so stays on its cluster when the user's context changes. It holds no secret. */
export interface Address {
  /** With none, it is the cluster that this program runs in. */
  files: string[];
  context: string;
  namespace: string;
}

/** Paths in each are relative to the folder of its own file. */
export interface Access {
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
