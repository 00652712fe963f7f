// The indexes of pip and uv.

import { type Fields, fieldsOf, pick, textIn } from "../../base/fields.ts";
import { basicAuth } from "../../base/user-proxy.ts";
import { type RegistrySettings, tablesIn } from "./settings.ts";

const ADDRESSES = ["index-url", "extra-index-url", "find-links"];

/** The keys of `[global]`, and over them those of `[install]`. An indented line continues a value. */
function parsePipConf(text: string): Record<string, string> {
  const all = text.split(/^(?=\[)/m);
  const sections = ["[global]", "[install]"].flatMap((name) => all.filter((section) => section.startsWith(name)));
  const joined = sections
    .join("\n")
    .replace(/^\s*[#;].*/gm, "")
    .replace(/\n[ \t]+(?![\w-]+\s*=)/g, " ");
  const pairs = joined.matchAll(/^[ \t]*([\w-]+)[ \t]*[=:](.*)/gm);
  return Object.fromEntries(Array.from(pairs, ([, key = "", value = ""]) => [key.replaceAll("_", "-"), value.trim()]));
}

function readPip(settings: RegistrySettings): void {
  const { PIP_CONFIG_FILE: own, PIP_TRUSTED_HOST: trusted } = settings.caller;
  const paths = own === "/dev/null" ? [] : ["/etc/pip.conf", ".pip/pip.conf", settings.configPath("pip/pip.conf"), own];
  const conf: Record<string, string> = Object.assign({}, ...paths.map((path) => settings.read(path, parsePipConf)));
  settings.passVariables(["PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST"]);
  settings.trust(conf.cert);
  for (const host of `${trusted ?? ""} ${conf["trusted-host"] ?? ""}`.match(/\S+/g) ?? [])
    settings.uncheckedHosts.add(host);
  const lines = [...ADDRESSES, "trusted-host", "no-index", "require-hashes"].flatMap((key) =>
    conf[key] ? `${key} = ${settings.addAll(conf[key])}\n` : [],
  );
  if (lines.length > 0) settings.files[".config/pip/pip.conf"] = `[global]\n${lines.join("")}`;
}

function uvSection(settings: RegistrySettings, section: Fields): Fields {
  const clean = (value: unknown): unknown => (Array.isArray(value) ? value.map(clean) : settings.add(String(value)));
  const addresses = Object.entries(pick(section, ADDRESSES)).map(([key, value]) => [key, clean(value)]);
  return { ...pick(section, ["index-strategy", "exclude-newer"]), ...Object.fromEntries(addresses) };
}

function readUv(settings: RegistrySettings): void {
  const { caller } = settings;
  function loginOf(name: unknown): string | undefined {
    const prefix = `UV_INDEX_${textIn(name)?.toUpperCase().replace(/\W/g, "_")}`;
    const password = caller[`${prefix}_PASSWORD`];
    return password && basicAuth(`${caller[`${prefix}_USERNAME`] ?? ""}:${password}`);
  }
  for (const name of ["UV_INDEX", "UV_DEFAULT_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"])
    if (caller[name]) settings.env[name] = settings.addAll(caller[name], (index) => loginOf(index.split("=")[0]));
  const paths = caller.UV_CONFIG_FILE
    ? [caller.UV_CONFIG_FILE]
    : ["/etc/uv/uv.toml", settings.configPath("uv/uv.toml")];
  const config: Fields = Object.assign({}, ...paths.map((path) => settings.read(path, Bun.TOML.parse)));
  if (Object.keys(config).length === 0) return;
  const index = tablesIn(config.index).map((one) => ({
    ...pick(one, ["name", "default", "explicit", "format"]),
    url: settings.add(String(one.url), loginOf(one.name)),
  }));
  const kept = { ...uvSection(settings, config), pip: uvSection(settings, fieldsOf(config.pip)) };
  settings.files[".config/uv/uv.toml"] = Bun.TOML.stringify(index.length > 0 ? { ...kept, index } : kept) ?? "";
}

export function readPython(settings: RegistrySettings): void {
  readPip(settings);
  readUv(settings);
}
