// Reading a package.json that may be in any state.
import { tryRead } from "../../base/try-read.ts";

export type Json = Record<string, unknown>;

export const INSTALL_HOOK = /^((pre|post)?(install|prepare)|prepublish|dependencies)$/;
const INSTALL_FIELD =
  /dependencies|^(overrides|resolutions|workspaces|catalogs?|pnpm|packageManager|installConfig|os|cpu|libc)$/i;
/** By these, the rest of a workspace finds and links a package. */
const LINK_FIELD = /^(name|version|bin)$/;

export const asObject = (value: unknown): Json | undefined =>
  typeof value === "object" && value !== null && !Array.isArray(value) ? (value as Json) : undefined;

export const parseObject = (text: string): Json | undefined =>
  asObject(tryRead(() => JSON.parse(text.replace(/^\ufeff/, ""))));

const sortedEntries = (object: Json): [string, unknown][] =>
  Object.entries(object).sort(([a], [b]) => (a < b ? -1 : 1));

/** Equal for two texts that install the same things. */
export function installFields(text: string, isRoot: boolean): string {
  const manifest = parseObject(text);
  if (!manifest) return text;
  const fields = sortedEntries(manifest).filter(
    ([key]) => INSTALL_FIELD.test(key) || (!isRoot && LINK_FIELD.test(key)),
  );
  const hooks = sortedEntries(asObject(manifest.scripts) ?? {}).filter(([name]) => INSTALL_HOOK.test(name));
  return JSON.stringify([fields, hooks], (_, value) => (asObject(value) ? sortedEntries(value) : value));
}
