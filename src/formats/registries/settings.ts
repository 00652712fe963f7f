// What is gathered from the user's package managers: their settings with no secret in them, and the secrets apart.

import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { unescape as unescapeUrl } from "node:querystring";
import { type Fields, fieldsOf, textIn } from "../../base/fields.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import { tryRead } from "../../base/try-read.ts";
import { basicAuth } from "../../base/user-proxy.ts";
import { readUserTextSync } from "../user-file.ts";

/** Stands for a token inside, for the tools that will not ask a registry without one. */
export const PLACEHOLDER = "added-by-tangle";
/** Where Cloudsmith, Gemfury, packagecloud and MyGet put a token, or else a folder whose name is a random word. */
const TOKEN_IN_PATH =
  /(?<=dl\.cloudsmith\.io\/)(?!public\/|basic\/)[^/]+|(?<=\.fury\.io\/)[^/]{16,}(?=\/[^/]+\/)|(?<=packagecloud\.io\/priv\/|myget\.org\/F\/[^/]+\/auth\/)[^/]+|(?<=[^/]\/)(?=(?:[a-zA-Z]*\d){2})(?=[A-Z\d]*[a-z])(?=[a-z\d]*[A-Z])(?![a-zA-Z\d]*[a-z]{6})[a-zA-Z\d]{16,}(?=\/)/;
const CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

export interface Registry {
  /** It ends in a slash. */
  url: string;
  authorization?: string;
  /** A token that is a part of `url`. Inside, the placeholder is in its place. */
  pathToken?: string;
}

export const tablesIn = (value: unknown): Fields[] => [value ?? []].flat().map(fieldsOf);

export class RegistrySettings {
  /** By path in the sandbox's home folder. */
  readonly files: Record<string, string> = {};
  readonly env: Record<string, string> = {};
  readonly registries: Registry[] = [];
  /** Hosts whose certificates the user has said not to check. */
  readonly uncheckedHosts = new Set<string>();
  /** The user's own authorities, as PEM. */
  readonly certificates = new Set<string>();
  readonly warnings: string[] = [];

  constructor(readonly caller: CallerEnv) {}

  /** A path in the folder for settings. */
  configPath(path: string): string {
    return `${this.caller.XDG_CONFIG_HOME || ".config"}/${path}`;
  }

  /** A relative path starts at the user's home. The fault in a file is not quoted, as its line may hold a token. */
  read<T>(path: string | undefined, parse: (text: string) => T): T | undefined {
    return this.load(path, (file) => parse(readUserTextSync(file)));
  }

  load<T>(path: string | undefined, parseFile: (file: string) => T): T | undefined {
    const { HOME } = this.caller;
    const file = path && HOME && resolve(HOME, path.replace(/^~\//, ""));
    if (!file || !existsSync(file)) return undefined;
    const value = tryRead(() => parseFile(file));
    if (value === undefined) this.warnings.push(`${file} could not be read, so its settings do not reach the sandbox.`);
    return value;
  }

  /** Notes a registry, and returns its address with no login in it. */
  add(address: string, authorization?: string): string {
    const [, before = "", written = ""] = /^(.*?)(https?:\/\/.*)$/.exec(address) ?? [];
    const url = URL.parse(written);
    if (!url) return address.replace(/(?<=:\/\/).*@/, "");
    const login = url.username || url.password ? unescapeUrl(`${url.username}:${url.password}`) : undefined;
    const folder = url.origin + url.pathname.replace(/\/?$/, "/");
    const header = login ? basicAuth(login) : (authorization ?? this.netrc(url));
    const pathToken = header ? undefined : TOKEN_IN_PATH.exec(folder)?.[0];
    this.registries.push({ url: folder, authorization: header, ...(pathToken && { pathToken }) });
    if (url.search) this.warnings.push(`The query of ${folder} may be a secret, so it does not reach the sandbox.`);
    return before + (login || url.search ? url.origin + url.pathname : written);
  }

  /** For npm's `//host/path/`. A token goes over plain HTTP only to a registry that is named that way, here or in `alsoNamed`. */
  addLogin(place: string, authorization: string, alsoNamed: string[] = []): void {
    const plainOrigin = URL.parse(`http:${place}`)?.origin;
    const named = [...this.registries.map(({ url }) => url), ...alsoNamed];
    const isPlain = plainOrigin && named.some((url) => URL.parse(url)?.origin === plainOrigin);
    this.add(`${isPlain ? "http" : "https"}:${place}`, authorization);
  }

  /** As `add`, for each address in a list. Go separates them with signs that a password may hold too. */
  addAll(list: string, authorizationOf?: (address: string) => string | undefined): string {
    const parts = list.split(/(\s+|[,|](?=https?:\/\/|file:\/\/|(?:direct|off)(?:$|[,|])))/);
    return parts.map((part) => this.add(part, authorizationOf?.(part))).join("");
  }

  /** Passes these variables on, with no login in them. */
  passVariables(names: string[]): void {
    for (const name of names) if (this.caller[name]) this.env[name] = this.addAll(this.caller[name]);
  }

  /** For when all is read, as one address can be in several settings. */
  hidePathTokens(): void {
    for (const { pathToken } of this.registries) {
      if (!pathToken) continue;
      for (const texts of [this.files, this.env])
        for (const [name, text] of Object.entries(texts)) texts[name] = text.replaceAll(pathToken, PLACEHOLDER);
    }
  }

  trust(path: unknown): void {
    for (const pem of this.read(textIn(path), (text) => text.match(CERTIFICATE) ?? []) ?? [])
      this.certificates.add(pem);
  }

  private netrc({ hostname }: URL): string | undefined {
    const tokens = (text: string): string[] =>
      Array.from(
        text.replace(/^\s*#.*/gm, "").matchAll(/"((?:[^"\\]|\\.)*)"|\S+/g),
        ([word, quoted]) => quoted?.replace(/\\(.)/g, "$1") ?? word,
      );
    const all = this.read(this.caller.NETRC || ".netrc", tokens) ?? [];
    const start = all.findIndex((word, at) => word === hostname && all[at - 1] === "machine");
    const end = all.findIndex((word, at) => at > start && (word === "machine" || word === "default"));
    const words = start < 0 ? [] : all.slice(start, end < 0 ? undefined : end);
    const field = (name: string): string | undefined => words.find((_, at) => words[at - 1] === name);
    return field("password") && basicAuth(`${field("login") ?? ""}:${field("password")}`);
  }
}
