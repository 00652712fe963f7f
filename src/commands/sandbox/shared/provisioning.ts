// The flags of `sandbox create` that come from Tangle's, and their part of the request.

import type { CreateSandboxInput } from "../../../api/sandbox.ts";
import { definedIn } from "../../../base/fields.ts";
import { ALLOWED_HOST, RUNTIME_IDS } from "../../../base/names.ts";
import { tryRead } from "../../../base/try-read.ts";
import { type FlagValues, flag, needing, usageError } from "../../../cli/flags.ts";
import { call } from "../../../client/call.ts";
import type { Client } from "../../../client/client.ts";
import { isHosted } from "../../../client/hosted/fit.ts";
import { SecretStore } from "../../../formats/secret-store.ts";
import { parseUserJson, readUserJson, resolveUserPath } from "../../../formats/user-file.ts";
import { SECONDS, unlessEmpty } from "../../shared/flags.ts";
import { resolveGitUrl } from "../../shared/source.ts";
import { keyFrom, STORAGE_FLAGS, storageOf } from "../../shared/storage.ts";

export const PROVISIONING_FLAGS = {
  gitUrl: flag.string("url", "Start from a clone of this repository"),
  ...needing("gitUrl", {
    gitRef: flag.string("ref", "The branch, tag or commit to check out"),
    gitDepth: flag.integer("n", [1, 2 ** 30], "Clone only this many commits"),
    gitSparse: flag.string("folder", "Check out only these folders", { variadic: true }),
    gitTokenEnv: flag.string("variable", "Clone with the token in this variable, which stays outside"),
    gitTokenStdin: flag.boolean("Clone with a token from stdin", {
      conflicts: ["gitTokenEnv", "storageSecretAccessKeyStdin"],
    }),
  }),
  fromSnapshot: flag.string("id", "Start from this snapshot, with its sandbox's settings", {
    conflicts: ["from", "gitUrl", "setup"],
  }),
  ...STORAGE_FLAGS,
  secret: flag.string("name", "Set a variable to this stored secret, and let the profile use it", { variadic: true }),
  proxySecret: flag.string("json|@file", "A secret that the gateway adds, in the form of a profile's proxySecrets", {
    repeatable: true,
  }),
  allowDomain: flag.string("host", "Reach only these hosts and the package registries", {
    variadic: true,
    format: ALLOWED_HOST,
    conflicts: ["network", "allowHost"],
  }),
  metadata: flag.string("KEY=VALUE", "Keep these with it. A value may be JSON", {
    variadic: true,
    format: { pattern: /^[^=]+=/, expected: "KEY=VALUE" },
  }),
  driver: flag.enum("name", RUNTIME_IDS, "The same as --runtime", { conflicts: ["runtime"] }),
  image: flag.string("image", "The same as --environment", { conflicts: ["environment"] }),
  bare: flag.boolean("Refuse prompts in it", { conflicts: ["backend", "backendModel", "profile"] }),
  gpuMaxLifetime: { ...SECONDS, description: "Give it a GPU, and take that away after this long" },
  gpuIdleTimeout: { ...SECONDS, description: "Or once the sandbox has been unused for this long" },
  gpuMaxSpendUsd: flag.number("usd", [0.0001, 1e6], "Or once the GPU has cost this much at your computeRates"),
  gpuProvider: flag.string("name", "Where the GPU comes from, which can only be the sandbox's runtime"),
} as const;

/** Those of `--secret` that can be variables. Any other is only for the profile. */
const variablesAmong = (names: string[]): string[] => names.filter((name) => /^[A-Za-z_]\w*$/.test(name));

function metadataOf(pairs: string[]): Record<string, unknown> | undefined {
  const entries = pairs.map((pair) => {
    const [key, text = ""] = pair.split(/=(.*)/s);
    const value = tryRead(() => JSON.parse(text));
    // A long id or a version such as 1.10 would not survive as a number.
    return [key, value === undefined || (typeof value === "number" && `${value}` !== text) ? text : value];
  });
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}

async function proxySecretsOf(typed: string[]): Promise<CreateSandboxInput["proxySecrets"]> {
  const read = (text: string): unknown =>
    text.startsWith("@") ? readUserJson(resolveUserPath(text.slice(1))) : parseUserJson(text, "--proxy-secret");
  return typed.length > 0 ? ((await Promise.all(typed.map(read))).flat() as never) : undefined;
}

/** A server starts the sandbox again by itself, so it needs its own copy of each. */
async function sendSecrets(client: Client, names: string[]): Promise<void> {
  if (client.target.kind === "local" || names.length === 0 || (await isHosted(client))) return;
  const store = new SecretStore();
  for (const name of names.filter((one) => store.has(one)))
    await call(client, "POST /v1/secrets", {
      body: { name, value: await store.get(name), hosts: await store.hostsOf(name) },
    });
}

export async function provisioningRequest(
  client: Client,
  flags: FlagValues<typeof PROVISIONING_FLAGS>,
  signal: AbortSignal,
): Promise<CreateSandboxInput> {
  const { gitUrl, gitRef: ref, gitDepth: depth, gitSparse, allowDomain, fromSnapshot } = flags;
  const token = await keyFrom("--git-token", flags.gitTokenEnv, flags.gitTokenStdin, signal);
  if (token && !/^https?:/.test(gitUrl ?? "")) throw usageError("A git token needs an https --git-url");
  const sparse = gitSparse.length > 0 ? gitSparse : undefined;
  const [secrets, proxySecrets] = [variablesAmong(flags.secret), await proxySecretsOf(flags.proxySecret)];
  await sendSecrets(client, [...secrets, ...(proxySecrets ?? []).flatMap((one) => one?.secretRef?.key ?? [])]);
  return definedIn({
    git: gitUrl ? { url: resolveGitUrl(gitUrl), ref, depth, sparse, auth: token ? { token } : undefined } : undefined,
    ...{ fromSnapshot, storage: await storageOf(flags, signal), proxySecrets, metadata: metadataOf(flags.metadata) },
    secrets: secrets.length > 0 ? secrets : undefined,
    egressPolicy: allowDomain.length > 0 ? { mode: "strict" as const, allowDomains: allowDomain } : undefined,
    ...{ runtime: flags.driver, environment: flags.image, bare: flags.bare || undefined },
    gpuLease: unlessEmpty({
      ...{ maxLifetimeSeconds: flags.gpuMaxLifetime, idleTimeoutSeconds: flags.gpuIdleTimeout },
      ...{ maxSpendUsd: flags.gpuMaxSpendUsd, provider: flags.gpuProvider },
    }),
  });
}

const HOSTED = "it belongs to Tangle's hosted service";
const KEY_OUTSIDE = "a model key stays outside, and comes from the provider's own variable with each prompt";
const SAME_MACHINE = "a GPU is attached to the sandbox itself, so --environment and --env apply to it";

export const REFUSED_FLAGS = {
  ...Object.fromEntries(
    [
      "team",
      "personal",
      "billing-owner",
      "template",
      "public-template",
      "public-template-version",
      "tee",
      "sealed",
      "attestation-nonce",
      "require-attestation",
    ].map((name) => [`--${name}`, HOSTED]),
  ),
  "--backend-api-key-env": KEY_OUTSIDE,
  "--backend-api-key-stdin": KEY_OUTSIDE,
  "--cli-auth": "a login stays outside, and `tangle login` keeps it",
  "--gpu-worker-image": SAME_MACHINE,
  "--gpu-env": SAME_MACHINE,
};
