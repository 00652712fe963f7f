// The secrets that a sandbox has as variables. Their values are read at each start, and never kept with its record.
import type { CreateSandbox } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { SecretStore } from "../../formats/secret-store.ts";
import type { GrantedSecret } from "../store/templates.ts";

interface Owner {
  home: string;
  caller: CallerEnv;
  /** A server's keychain is its operator's. */
  remote?: unknown;
}

/** One that stays outside: the sandbox has `placeholder`, and the gateway swaps it on the way to `hosts`. */
export type TiedSecret = GrantedSecret & { value: string; hosts: string[]; placeholder: string };

export interface SandboxSecrets {
  env: Record<string, string>;
  /** The values that are inside, by their variables. */
  inside: Record<string, string>;
  tied: TiedSecret[];
}

const VARIABLE = /^[A-Za-z_]\w*$/;

export const secretStoreOf = ({ home, caller, remote }: Owner): SecretStore =>
  new SecretStore({ ...caller, TANGLE_HOME: home, ...(remote ? { TANGLE_SECRET_STORE: "file" } : {}) });

/** What a request asks for, checked. */
export async function grantedBy(
  owner: Owner,
  { secrets, proxySecrets, env = {} }: CreateSandbox,
): Promise<GrantedSecret[] | undefined> {
  const store = secretStoreOf(owner);
  const names =
    secrets === "all" ? (await store.list()).map(({ name }) => name).filter((name) => VARIABLE.test(name)) : secrets;
  const granted: GrantedSecret[] = [
    ...(names ?? []).map((key) => ({ variable: key, key })),
    ...(proxySecrets ?? []).map(({ envName, secretRef, hosts, presentation }) => ({
      variable: envName,
      key: secretRef.key,
      hosts,
      presentation,
    })),
  ];
  for (const [at, { variable, key }] of granted.entries()) {
    const isTwice = variable in env || granted.findIndex((other) => other.variable === variable) < at;
    const cause = !VARIABLE.test(variable)
      ? "it is no variable's name"
      : variable.startsWith("TANGLE_")
        ? "TANGLE_ names are reserved"
        : isTwice && "it is given twice";
    if (cause) throw new TangleError("USAGE", `The secret ${variable} cannot be a variable`, { cause });
    await store.get(key);
  }
  return granted.length > 0 ? granted : undefined;
}

export async function readSecrets(owner: Owner, granted: GrantedSecret[] = []): Promise<SandboxSecrets> {
  const store = secretStoreOf(owner);
  const secrets: SandboxSecrets = { env: {}, inside: {}, tied: [] };
  // Deleting a secret takes it from its sandboxes, and must not lock their files away.
  for (const one of granted.filter(({ key }) => store.has(key))) {
    const [value, stored] = await Promise.all([store.get(one.key), store.hostsOf(one.key)]);
    const hosts = one.hosts ?? stored;
    const beyond = stored && hosts?.find((host) => !stored.includes(host));
    if (beyond)
      throw new TangleError("FORBIDDEN", `The secret ${one.key} is tied to ${stored.join(", ")}, and not to ${beyond}`);
    // The same at each start, since programs write it into their own settings.
    const placeholder = `tangle-secret-${Bun.SHA256.hash(`${one.variable} ${one.key}`, "hex").slice(0, 32)}`;
    secrets.env[one.variable] = hosts ? placeholder : value;
    if (hosts) secrets.tied.push({ ...one, value, hosts, placeholder });
    else secrets.inside[one.variable] = value;
  }
  return secrets;
}
