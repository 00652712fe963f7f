// Finding an agent's subscription logins on the engine's machine.
import { readdirSync, readFileSync } from "node:fs";
import { isAbsolute, join } from "node:path";
import { DEFAULT_ACCOUNT } from "../../api/logins.ts";
import type { Fields } from "../../base/fields.ts";
import type { CallerEnv } from "../../base/local-engine.ts";
import type { HarnessId } from "../../base/names.ts";
import { tryRead } from "../../base/try-read.ts";
import { parseFields } from "../../harnesses/fields.ts";
import type { Harness } from "../../harnesses/harness.ts";
import type { InsideVendor, LoginMethod, Vendor } from "../../harnesses/login.ts";

export interface Login {
  harness: HarnessId;
  method: LoginMethod;
  vendor: Vendor;
  /** Set for one that `tangle login` keeps. */
  account?: string;
  /** The file or the variable that it comes from. */
  source: string;
  /** A long-lived token. With none, `source` is the agent's own file, which is read anew for each turn. */
  token?: string;
  /** Every token of it that this turn's sandbox has held. */
  secrets: Set<string>;
}

export type InsideLogin = Login & { vendor: InsideVendor };

export const goesInside = (login: Login): login is InsideLogin => "take" in login.vendor;

export interface LoginPlaces {
  /** The Tangle home. */
  home: string;
  caller: CallerEnv;
}

export const accountFolder = (home: string, harness: HarnessId, account = ""): string =>
  join(home, "logins", harness, account);
export const tokenFile = (folder: string): string => join(folder, "token");

export const readDocument = (path: string): Fields => parseFields(tryRead(() => readFileSync(path, "utf8")) ?? "");

export const planOf = ({ vendor, source, token }: Login): string | undefined =>
  "read" in vendor && !token ? vendor.read(readDocument(source))?.plan : undefined;

function inFolder({ id: harness, login: method }: Harness, folder: string): Login[] {
  if (!method) return [];
  return method.vendors
    .map((vendor) => ({ harness, method, vendor, source: join(folder, vendor.file), secrets: new Set<string>() }))
    .filter(({ vendor, source }) => ("take" in vendor ? vendor.take : vendor.read)(readDocument(source)));
}

function ofToken({ id: harness, login: method }: Harness, source: string, text: string | undefined): Login[] {
  const token = text?.trim();
  return token && method?.token
    ? [{ harness, method, vendor: method.vendors[0] as Vendor, source, token, secrets: new Set() }]
    : [];
}

function ofAccount(harness: Harness, home: string, account: string): Login[] {
  const folder = accountFolder(home, harness.id, account);
  const token = tryRead(() => readFileSync(tokenFile(folder), "utf8"));
  const logins = [...ofToken(harness, tokenFile(folder), token), ...inFolder(harness, folder)];
  return logins.map((login) => ({ ...login, account }));
}

/** Those that a turn may use, best first. With no account named: a token's variable, `tangle login`, the agent's own. */
export function findLogins(harness: Harness, { home, caller }: LoginPlaces, account?: string): Login[] {
  if (!harness.login) return [];
  if (account) return ofAccount(harness, home, account);
  const { token, variable, usualFolder } = harness.login;
  const folder = caller[variable] || join(caller.HOME ?? "", usualFolder);
  return [
    ...(token ? ofToken(harness, token.variable, caller[token.variable]) : []),
    ...ofAccount(harness, home, DEFAULT_ACCOUNT),
    ...(isAbsolute(folder) ? inFolder(harness, folder) : []),
  ];
}

export function allLogins(harness: Harness, places: LoginPlaces): Login[] {
  const accounts = tryRead(() => readdirSync(accountFolder(places.home, harness.id))) ?? [];
  const named = accounts.filter((account) => account !== DEFAULT_ACCOUNT).sort();
  return [undefined, ...named].flatMap((account) => findLogins(harness, places, account));
}
