// What a sandbox gets of the user's own environment: their time zone, registries, certificates and local ports.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { TOOLS_FOLDER } from "../../api/tools.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { bareHost, portOf } from "../../base/user-proxy.ts";
import { type Furnish, type Layout, TRUST_FILES } from "../../channel/protocol.ts";
import type { Driver, SandboxSpec, StartedGuest } from "../../drivers/driver.ts";
import { MAVEN_SETTINGS } from "../../formats/registries/compiled.ts";
import { addProjectLogins } from "../../formats/registries/project-npmrc.ts";
import { BUNDLE_VARIABLES, readCertificates, readRegistries } from "../../formats/registries/read.ts";
import { foldersUpFrom } from "../../workspace/tree/paths.ts";
import type { UserRegistries } from "../gateway/gateway.ts";
import { PACKAGE_REGISTRIES } from "../gateway/registries.ts";
import type { TiedSecret } from "../secrets/granted.ts";

const LOOPBACK = /^(?:localhost|127\.0\.0\.1|\[::1\]):(\d+)$/i;
const PNPM_STORE = ".local/share/pnpm/store";

export interface UserEnvironment {
  env: Record<string, string>;
  /** Absent when the guest has nothing to do. */
  furnish?: Furnish;
  registries: UserRegistries;
  warnings: string[];
}

/** Java and Yarn ignore the usual variables. `javaOptions` go to the JVMs of Maven and Gradle. */
export function proxyVariables(port: number | undefined, javaOptions = ""): Record<string, string> {
  if (!port) return {};
  const proxy = `http://127.0.0.1:${Number(port)}`;
  const direct = "localhost,127.0.0.1,::1";
  const java = ["http", "https"].map(
    (scheme) => `-D${scheme}.proxyHost=127.0.0.1 -D${scheme}.proxyPort=${Number(port)}`,
  );
  const maven = ["connector.http", "transport.apache"].map((name) => `-Daether.${name}.useSystemProperties=true`);
  return {
    ...{ HTTP_PROXY: proxy, HTTPS_PROXY: proxy, NO_PROXY: direct },
    ...{ http_proxy: proxy, https_proxy: proxy, no_proxy: direct },
    ...{ NODE_USE_ENV_PROXY: "1", YARN_HTTP_PROXY: proxy, YARN_HTTPS_PROXY: proxy },
    MAVEN_OPTS: [...java, ...maven, javaOptions].join(" ").trim(),
    GRADLE_OPTS: [...java, javaOptions].join(" ").trim(),
  };
}

function trustVariables({ home }: Layout, forJava: boolean): Record<string, string> {
  const java = `-Djavax.net.ssl.trustStore=${join(home, TRUST_FILES.java)}`;
  return {
    ...Object.fromEntries(BUNDLE_VARIABLES.map((name) => [name, join(home, TRUST_FILES.bundle)])),
    NODE_EXTRA_CA_CERTS: join(home, TRUST_FILES.extra),
    ...(forJava && { MAVEN_OPTS: java, GRADLE_OPTS: java }),
  };
}

/** An image has neither this machine's zone nor, as a rule, its locales. */
function localVariables(driver: Driver, caller: CallerEnv): Record<string, string> {
  const isWanted = (name: string): boolean =>
    name === "TZ" || (driver.usesHostTools && /^(LANG|LANGUAGE|LC_\w+)$/.test(name));
  const given = Object.entries(caller).filter(([name, value]) => value && isWanted(name));
  const zone = driver.usesHostTools ? {} : { TZ: Intl.DateTimeFormat().resolvedOptions().timeZone };
  return { ...zone, ...Object.fromEntries(given) } as Record<string, string>;
}

/** The folder of the workspace that pnpm installs in, if it is used. */
function pnpmRoot({ layers, workdir = "" }: SandboxSpec): string | undefined {
  return foldersUpFrom(workdir).find((folder) =>
    layers.some((layer) => existsSync(join(layer, "workspace", folder, "pnpm-lock.yaml"))),
  );
}

export async function userEnvironment(
  driver: Driver,
  spec: SandboxSpec,
  { layout, home, env: { PATH } }: StartedGuest,
  caller: CallerEnv,
  secrets: TiedSecret[],
): Promise<UserEnvironment> {
  // A server's registries are its operator's, and are not lent to its users.
  const settings = spec.network.privateHosts ? readCertificates(caller) : readRegistries(caller);
  if (spec.sourcePath && !spec.network.privateHosts)
    addProjectLogins(settings, spec.home, spec.sourcePath, foldersUpFrom(spec.workdir ?? ""));
  const own = settings.registries.filter(
    ({ url, authorization }) => authorization || !PACKAGE_REGISTRIES.includes(new URL(url).host),
  );
  const relayed = driver.isolatesNetwork ? own.map(({ url }) => new URL(url)) : [];
  const tied = secrets.flatMap(({ hosts }) => hosts.map((host) => host.replace(/:\d+$/, "")));
  const secure = [...new Set([...relayed.filter(({ protocol }) => protocol === "https:").map(bareHost), ...tied])];
  const certificate =
    secure.length > 0 ? (await import("../gateway/certificate.ts")).makeCertificate(secure) : undefined;
  const certificates = [...settings.certificates, ...(certificate ? [certificate.cert] : [])];
  const forJava = settings.certificates.size > 0 || MAVEN_SETTINGS in settings.files;
  const reachable = [...spec.network.allowHosts, ...relayed.map((url) => `${url.hostname}:${portOf(url)}`)];
  const forwards = Object.fromEntries(
    reachable.flatMap((host) => (LOOPBACK.test(host) ? [[LOOPBACK.exec(host)?.[1], host]] : [])),
  );

  const files = { ...settings.files, ...home?.files };
  const env = { ...localVariables(driver, caller), ...settings.env };
  if (certificates.length > 0) Object.assign(env, trustVariables(layout, forJava));
  env.PATH = `${join(layout.home, TOOLS_FOLDER, "bin")}:${PATH}`;
  if (spec.pythonEnvironment) env.PATH = `${join(layout.workspace, spec.pythonEnvironment, "bin")}:${env.PATH}`;
  const root = pnpmRoot(spec);
  const pnpm = root === undefined ? undefined : { root, store: join(layout.home, PNPM_STORE) };
  if (pnpm) {
    // Left alone, it would put a store in the workspace, and take a moved project for one that must be installed again.
    Object.assign(env, { pnpm_config_store_dir: pnpm.store, pnpm_config_verify_deps_before_run: "false" });
    files[".config/pnpm/rc"] = `store-dir=${pnpm.store}\n`;
  }
  const links = home?.links ?? {};
  const isNeeded = [files, links, forwards, certificates].some((part) => Object.keys(part).length > 0);
  return {
    env,
    furnish: isNeeded ? { op: "furnish", files, links, forwards, certificates, forJava, pnpm } : undefined,
    registries: {
      settings,
      certificate,
      secrets,
      origins: new Set(relayed.map(({ origin }) => origin)),
    },
    warnings: settings.warnings,
  };
}
