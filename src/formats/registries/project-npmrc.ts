// A project's own `.npmrc` may say which of the user's variables to send where, so it counts only once it is trusted.
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { tryRead } from "../../base/try-read.ts";
import { type ProjectText, trustCommand, whyUntrusted } from "../trust.ts";
import { readUserTextSync } from "../user-file.ts";
import { PLACEHOLDER, type RegistrySettings } from "./settings.ts";
import { projectVariablesPath } from "./variables.ts";

const LOGIN = /^[ \t]*(\/\/[^\s$]+):_authToken[ \t]*=[ \t]*["']?\$\{(\w+)\??\}/gm;
const REGISTRY = /(?<=^[ \t]*(?:@[^\s:]+:)?registry[ \t]*=[ \t]*["']?)http[^\s"']+/gm;

type ProjectNpmrc = ProjectText & { logins: { place: string; variable: string }[] };

export function findProjectNpmrc(top: string, folders: string[]): ProjectNpmrc | undefined {
  for (const path of folders.map((folder) => join(top, folder, ".npmrc"))) {
    const text = tryRead(() => readUserTextSync(path)) ?? "";
    const logins = Array.from(text.matchAll(LOGIN), ([, place = "", variable = ""]) => ({ place, variable }));
    if (logins.length > 0) return { path, text, logins };
  }
  return undefined;
}

/** From now on, clients send these variables to the engine. */
export function noteProjectVariables(home: string, { logins }: ProjectNpmrc): void {
  appendFileSync(projectVariablesPath(home), logins.map(({ variable }) => `\${${variable}}\n`).join(""));
}

export function addProjectLogins(settings: RegistrySettings, home: string, top: string, folders: string[]): void {
  const npmrc = findProjectNpmrc(top, folders);
  if (!npmrc) return;
  const why = whyUntrusted(home, npmrc);
  if (why) {
    const command = trustCommand(join(top, folders[0] ?? ""));
    settings.warnings.push(`${npmrc.path} ${why}, so it gets no token from your variables. Read it, then: ${command}`);
    return;
  }
  const named = npmrc.text.match(REGISTRY) ?? [];
  for (const { place, variable } of npmrc.logins.filter(({ variable }) => settings.caller[variable])) {
    settings.env[variable] = PLACEHOLDER;
    settings.addLogin(place, `Bearer ${settings.caller[variable]}`, named);
  }
}
