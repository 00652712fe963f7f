// The registries of npm, pnpm, Yarn and Bun.

import { type Fields, fieldsOf, pick, textIn } from "../../base/fields.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { basicAuth } from "../../base/user-proxy.ts";
import { PLACEHOLDER, type RegistrySettings } from "./settings.ts";
import { expandVariables, npmrcPath } from "./variables.ts";

/** Settings that decide what is installed or how a lockfile reads, and that hold no secret or path. */
const NPM_HABITS =
  /^(legacy-peer-deps|ignore-scripts|save-(exact|prefix)|min-release-age|omit-lockfile-registry-resolved|replace-registry-host)$/;
const NPM_REGISTRY = /^(@[^:]+:)?registry$/;
const NPM_LOGIN = /^(\/\/.+):(_authToken|_auth|_password)$/;

function parseNpmrc(text: string, caller: CallerEnv): Record<string, string> {
  const lines = text.matchAll(/^[ \t]*([^\s#;=][^=\n]*?)[ \t]*=[ \t]*(.*?)[ \t]*$/gm);
  const plain = (value: string): string =>
    /^(["'])(.*)\1$/.exec(value)?.[2] ?? value.replace(/\s*(?<!\\)[#;].*/, "").replace(/\\([#;])/g, "$1");
  return Object.fromEntries(
    Array.from(lines, ([, key = "", value = ""]) => [key, plain(value)].map((part) => expandVariables(part, caller))),
  );
}

function npmAuthorization(npmrc: Record<string, string>, place: string): string | undefined {
  const [token, auth, user, password] = ["_authToken", "_auth", "username", "_password"].map(
    (key) => npmrc[`${place}:${key}`],
  );
  if (token) return `Bearer ${token}`;
  if (auth) return `Basic ${auth}`;
  return password ? basicAuth(`${user}:${Buffer.from(password, "base64")}`) : undefined;
}

function readNpm(settings: RegistrySettings): void {
  const { caller } = settings;
  const parse = (text: string): Record<string, string> => parseNpmrc(text, caller);
  // `pnpm login` writes to the first.
  const npmrc = {
    ...settings.read(settings.configPath("pnpm/auth.ini"), parse),
    ...settings.read(npmrcPath(caller), parse),
  };
  settings.passVariables([
    "npm_config_registry",
    "NPM_CONFIG_REGISTRY",
    "pnpm_config_registry",
    "COREPACK_NPM_REGISTRY",
  ]);
  settings.trust(npmrc.cafile);
  const lines = Object.entries(npmrc).flatMap(([key, value]) => {
    if (NPM_REGISTRY.test(key)) return `${key}=${settings.add(value)}`;
    return NPM_HABITS.test(key) ? `${key}=${value}` : [];
  });
  for (const place of new Set(Object.keys(npmrc).flatMap((key) => NPM_LOGIN.exec(key)?.[1] ?? []))) {
    const authorization = npmAuthorization(npmrc, place);
    if (!authorization) continue;
    settings.addLogin(place, authorization);
    lines.push(`${place}:_authToken=${PLACEHOLDER}`);
  }
  if (npmrc["strict-ssl"] === "false")
    for (const { url } of settings.registries) settings.uncheckedHosts.add(new URL(url).host);
  if (lines.length > 0) settings.files[".npmrc"] = `${lines.join("\n")}\n`;
}

/** The top of `.yarnrc.yml`, a scope and an entry of `npmRegistries` all take these keys. */
function yarnSection(settings: RegistrySettings, section: Fields, otherwise?: string): Fields {
  const [server, token, ident] = [section.npmRegistryServer, section.npmAuthToken, section.npmAuthIdent].map(textIn);
  const identity = ident && (ident.includes(":") ? basicAuth(ident) : `Basic ${ident}`);
  const authorization = token ? `Bearer ${token}` : identity;
  const address = server ?? (authorization && otherwise);
  const clean = address && settings.add(address, authorization);
  return {
    ...pick(section, ["npmAlwaysAuth"]),
    ...(server && { npmRegistryServer: clean }),
    ...(authorization && { npmAuthToken: PLACEHOLDER }),
  };
}

function readYarn(settings: RegistrySettings): void {
  settings.passVariables(["YARN_REGISTRY", "YARN_NPM_REGISTRY_SERVER"]);
  const classic = settings.read(".yarnrc", (text) => [
    ...text.matchAll(/^"?((?:@[^:\s]+:)?registry)"? +"?([^"\s]+)/gm),
  ]);
  const lines = classic?.map(([, key, address = ""]) => `"${key}" "${settings.add(address)}"\n`);
  if (lines?.length) settings.files[".yarnrc"] = lines.join("");

  const yarnrc = settings.read(".yarnrc.yml", (text) =>
    fieldsOf(Bun.YAML.parse(expandVariables(text, settings.caller))),
  );
  if (!yarnrc) return;
  const usual = textIn(yarnrc.npmRegistryServer) ?? "https://registry.yarnpkg.com";
  const sections = (group: unknown, addressOf: (name: string) => string): Fields =>
    Object.fromEntries(
      Object.entries(fieldsOf(group)).map(([name, one]) => [
        name,
        yarnSection(settings, fieldsOf(one), addressOf(name)),
      ]),
    );
  settings.trust(yarnrc.httpsCaFilePath ?? yarnrc.caFilePath);
  // JSON is YAML.
  settings.files[".yarnrc.yml"] = JSON.stringify({
    ...pick(yarnrc, ["unsafeHttpWhitelist", "nodeLinker", "enableScripts"]),
    ...yarnSection(settings, yarnrc, usual),
    npmScopes: sections(yarnrc.npmScopes, () => usual),
    npmRegistries: sections(yarnrc.npmRegistries, (name) => name.replace(/^\/\//, "https://")),
  });
}

function readBun(settings: RegistrySettings): void {
  settings.passVariables(["BUN_CONFIG_REGISTRY"]);
  const bunfig = settings.read(".bunfig.toml", (text) => Bun.TOML.parse(expandVariables(text, settings.caller)));
  const { registry, scopes, cafile } = fieldsOf(fieldsOf(bunfig).install);
  const add = (entry: unknown): string => {
    const { url = entry, token, username, password } = fieldsOf(entry);
    const login = password ? basicAuth(`${username}:${password}`) : undefined;
    return settings.add(textIn(url) ?? "https://registry.npmjs.org", token ? `Bearer ${token}` : login);
  };
  settings.trust(cafile);
  if (!registry && !scopes) return;
  const named = Object.entries(fieldsOf(scopes)).map(([scope, entry]) => [scope, add(entry)]);
  const install = { registry: registry ? add(registry) : undefined, scopes: Object.fromEntries(named) };
  settings.files[".bunfig.toml"] = Bun.TOML.stringify({ install }) ?? "";
}

export function readJavaScript(settings: RegistrySettings): void {
  readNpm(settings);
  readYarn(settings);
  readBun(settings);
}
