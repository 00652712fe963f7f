// The variables that the user's registry settings refer to, which a client has to send to its engine.
import { existsSync, readFileSync } from "node:fs";
import { resolve } from "node:path";
import { type CallerEnv, tangleHome } from "../../base/local-engine.ts";
import { tryRead } from "../../base/try-read.ts";

/** As npm (`${A}`, `${A?}`), Yarn (`${A:-b}`), Maven (`${env.A}`) and Bun (`"$A"`) write one. */
const REFERENCE = /\$\{(?:env\.)?(\w+)(?:\?|:?-([^}]*))?\}|(?<=")\$(\w+)(?=")/g;

export const npmrcPath = (env: CallerEnv): string => env.NPM_CONFIG_USERCONFIG || env.npm_config_userconfig || ".npmrc";

export const expandVariables = (text: string, env: CallerEnv): string =>
  text.replace(REFERENCE, (_, braced?: string, otherwise = "", bare = "") => env[braced ?? bare] || otherwise);

/** Holds a reference to each variable that a project's trusted `.npmrc` has named. */
export const projectVariablesPath = (home: string): string => resolve(home, "trusted/variables");

export function registryVariables(env: CallerEnv): string[] {
  const paths = [
    npmrcPath(env),
    ".yarnrc.yml",
    ".bunfig.toml",
    ".m2/settings.xml",
    projectVariablesPath(tangleHome(env)),
  ];
  const files = paths.map((path) => resolve(env.HOME ?? "/", path)).filter((file) => existsSync(file));
  const texts = files.map((file) => tryRead(() => readFileSync(file, "utf8")) ?? "");
  return texts.flatMap((text) => Array.from(text.matchAll(REFERENCE), ([, braced, , bare = ""]) => braced ?? bare));
}
