// The registries of Cargo, Go and Maven.
import { readFileSync } from "node:fs";
import { type Fields, fieldsOf, pick, textIn } from "../../base/fields.ts";
import { basicAuth } from "../../base/user-proxy.ts";
import { PLACEHOLDER, type RegistrySettings, tablesIn } from "./settings.ts";

export function readCargo(settings: RegistrySettings): void {
  const { caller } = settings;
  const read = (name: string): Fields => {
    const path = `${caller.CARGO_HOME || ".cargo"}/${name}`;
    return fieldsOf(settings.read(`${path}.toml`, Bun.TOML.parse) ?? settings.read(path, Bun.TOML.parse));
  };
  const config = read("config");
  settings.trust(fieldsOf(config.http).cainfo);
  const logins = fieldsOf(read("credentials").registries);
  const variableOf = (name: string, key: string): string | undefined =>
    caller[`CARGO_REGISTRIES_${name.toUpperCase().replaceAll("-", "_")}_${key}`];
  const tokenOf = (name: string): string | undefined =>
    variableOf(name, "TOKEN") ??
    textIn(fieldsOf(logins[name]).token ?? fieldsOf(fieldsOf(config.registries)[name]).token);
  // An index in git is on a code host, which the token is not for.
  const add = (index: string, name: string): string =>
    settings.add(index, index.startsWith("sparse+") ? tokenOf(name) : undefined);
  for (const [variable, index] of Object.entries(caller)) {
    const name = /^CARGO_REGISTRIES_(\w+)_INDEX$/.exec(variable)?.[1];
    if (!name || !index) continue;
    settings.env[variable] = add(index, name.toLowerCase());
    if (tokenOf(name.toLowerCase()))
      Object.assign(settings.env, {
        [`CARGO_REGISTRIES_${name}_TOKEN`]: PLACEHOLDER,
        [`CARGO_REGISTRIES_${name}_CREDENTIAL_PROVIDER`]: "cargo:token",
      });
  }
  if (!config.source && !config.registries) return;
  const registries = Object.entries(fieldsOf(config.registries)).map(([name, entry]) => {
    const index = textIn(fieldsOf(entry).index);
    const login = tokenOf(name) && { token: PLACEHOLDER, "credential-provider": "cargo:token" };
    return [name, index ? { index: add(index, name), ...login } : pick(fieldsOf(entry), ["protocol"])];
  });
  // A source that is a folder is the user's, and is not there.
  const sources = fieldsOf(config.source);
  const isFolder = (name: unknown): boolean =>
    ["directory", "local-registry"].some((key) => key in fieldsOf(sources[String(name)]));
  const source = Object.entries(sources).flatMap(([name, one]) => {
    const { registry, "replace-with": replacement } = fieldsOf(one);
    if (isFolder(name) || isFolder(replacement)) return [];
    return [[name, { "replace-with": replacement, registry: textIn(registry) && add(String(registry), name) }]];
  });
  const kept = {
    registry: pick(fieldsOf(config.registry), ["default"]),
    source: Object.fromEntries(source),
    registries: Object.fromEntries(registries),
  };
  settings.files[".cargo/config.toml"] = Bun.TOML.stringify(kept) ?? "";
}

const GO_VARIABLES = ["GOPROXY", "GOSUMDB", "GONOSUMDB", "GONOPROXY", "GOPRIVATE", "GOINSECURE"];

export function readGo(settings: RegistrySettings): void {
  const parse = (text: string): Fields => Object.fromEntries(text.split("\n").map((line) => line.split(/=(.*)/, 2)));
  const written = settings.read(settings.configPath("go/env"), parse);
  for (const name of GO_VARIABLES) {
    const value = settings.caller[name] || textIn(written?.[name]);
    if (value) settings.env[name] = settings.addAll(value);
  }
}

export const MAVEN_SETTINGS = ".m2/settings.xml";

export function readMaven(settings: RegistrySettings): void {
  const document = settings.load(MAVEN_SETTINGS, (file) => fieldsOf(Bun.XML.parse(readFileSync(file))));
  if (!document) return;
  const { mirrors, servers, profiles, activeProfiles } = fieldsOf(document.settings);
  const properties: Fields = Object.assign(
    {},
    ...tablesIn(fieldsOf(profiles).profile).map((one) => fieldsOf(one.properties)),
  );
  function text(value: unknown): string {
    const written =
      textIn(value)
        ?.trim()
        .replace(/\$\{([^}]+)\}/g, (whole, name) => textIn(properties[name]) ?? whole) ?? "";
    return written.replace(/\$\{env\.(\w+)\}/g, (_, name) => settings.caller[name] ?? "");
  }
  const clean = (repository: Fields): Fields => {
    const server = tablesIn(fieldsOf(servers).server).find(({ id }) => text(id) === text(repository.id));
    const login = server?.password ? basicAuth(`${text(server.username)}:${text(server.password)}`) : undefined;
    const kept = pick(repository, ["id", "mirrorOf", "blocked", "releases", "snapshots"]);
    return { ...kept, url: settings.add(text(repository.url), login) };
  };
  // A profile's properties often hold passwords, so only its repositories come along.
  const profile = tablesIn(fieldsOf(profiles).profile).map((one) => ({
    ...pick(one, ["id", "activation"]),
    repositories: { repository: tablesIn(fieldsOf(one.repositories).repository).map(clean) },
    pluginRepositories: { pluginRepository: tablesIn(fieldsOf(one.pluginRepositories).pluginRepository).map(clean) },
  }));
  const mirror = tablesIn(fieldsOf(mirrors).mirror).map(clean);
  const kept = { mirrors: { mirror }, profiles: { profile }, activeProfiles };
  settings.files[MAVEN_SETTINGS] = Bun.XML.stringify({ settings: kept }) ?? "";
}
