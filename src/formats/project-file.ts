// `tangle.toml`, and `defaults` in the user's config: values for flags, under the flags' names.

import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { messageOf, TangleError } from "../base/errors.ts";
import { closest, didYouMean } from "../base/suggest.ts";
import { tryRead } from "../base/try-read.ts";
import { slipIn } from "./slips.ts";
import { readUserText } from "./user-file.ts";

export const PROJECT_FILE = "tangle.toml";
/** A bare number below this was meant as seconds or minutes. */
const LEAST_MILLISECONDS = 10_000;
const MAX_BYTES = 1024 * 1024;

const ONE = [
  "verify",
  "verify-timeout",
  "harness",
  "model",
  "timeout",
  "retries",
  "setup",
  "max-tokens",
  "max-spend-usd",
  "personal",
];
const MACHINE = ["runtime", "environment", "network", "cpu", "memory", "disk"];
const MANY = ["include", "protect", "allow-host", "services"];
const KEYS = [...ONE, ...MACHINE, ...MANY, "env"];

export interface Setting {
  key: string;
  /** As they would be typed after the flag. */
  values: string[];
  /** The file and line, for a message. */
  place: string;
}

export interface ProjectFile {
  path: string;
  text: string;
  settings: Setting[];
}

const isScalar = (value: unknown): boolean => ["string", "number", "boolean"].includes(typeof value);

/** `name` is the key whose line to give. */
type Refuse = (name: string, cause: string, nextStep?: string) => never;

function variablesOf(table: unknown, refuse: Refuse): string[] {
  if (typeof table !== "object" || !table) return refuse("env", "env must be a table of variables");
  return Object.entries(table).map(([name, value]) => {
    // In TOML, whatever follows `[env]` belongs to it.
    if (KEYS.includes(name)) refuse(name, `${name} is inside the env table`, "Move it above [env].");
    const isExact = typeof value === "string" || typeof value === "boolean" || Number.isSafeInteger(value);
    return isExact ? `${name}=${value}` : refuse(name, `${name} must be text`, "Put quotes around its value.");
  });
}

function valuesOf(key: string, value: unknown, refuse: Refuse): string[] {
  if (!KEYS.includes(key)) {
    const spelt = key.replace(/_|(?=[A-Z])/g, "-").toLowerCase();
    refuse(key, `${key} is not a known key`, didYouMean(closest(spelt, KEYS)) ?? `The keys are ${KEYS.join(", ")}.`);
  }
  if (key === "env" && !Array.isArray(value)) return variablesOf(value, refuse);
  if (key.endsWith("timeout") && Number(value) < LEAST_MILLISECONDS)
    refuse(key, `${key} = ${value} would be milliseconds`, `Give a unit, as in "${value}s".`);
  const takesMany = key === "env" || MANY.includes(key);
  const values = takesMany ? [value].flat() : [value];
  if (!values.every(isScalar))
    refuse(key, `${key} must be ${takesMany ? "a list of strings" : "one string or number"}`);
  // The shell would take it for a part of the program's name.
  if (["verify", "setup", "services"].includes(key) && values.some((one) => /^[^ "']*\u00a0/.test(String(one))))
    refuse(key, `${key} holds a no-break space`, "Replace it with a plain one.");
  return values.map(String);
}

export function settingsOf(table: object, path: string, text = ""): Setting[] {
  const lines = text.split("\n").map((line) => /^[\s[]*["']?([^\s"'=.\]]+)/.exec(line)?.[1]);
  const placeOf = (key: string): string => (lines.includes(key) ? `${path}, line ${lines.indexOf(key) + 1}` : path);
  const refuse: Refuse = (name, cause, nextStep) => {
    throw new TangleError("FILE_INVALID", `${placeOf(name)} is not valid`, { cause, nextStep });
  };
  const settings = Object.entries(table).map(([key, value]) => ({
    key,
    values: valuesOf(key, value, refuse),
    place: placeOf(key),
  }));
  const firstOf = (name: string): string | undefined => settings.find(({ key }) => key === name)?.values[0];
  if (firstOf("network") === "none" && firstOf("allow-host"))
    refuse("allow-host", 'allow-host cannot go with network = "none"');
  return settings;
}

/** The parser does not say where. The fault is on the line after the longest start of the file that parses. */
function faultyLine(text: string): number {
  const lines = text.split("\n", 2000);
  return 1 + lines.findLastIndex((_, count) => tryRead(() => Bun.TOML.parse(lines.slice(0, count).join("\n"))));
}

export async function readProjectFile(path: string): Promise<ProjectFile> {
  const text = await readUserText(path, MAX_BYTES);
  let table: object;
  try {
    table = Bun.TOML.parse(text);
  } catch (thrown) {
    const line = faultyLine(text);
    throw new TangleError("FILE_INVALID", `${path}, line ${line} is not valid TOML`, {
      nextStep: slipIn(text.split("\n")[line - 1] ?? ""),
      // The parser quotes the value, which may be a secret.
      cause: messageOf(thrown).replace(/:? *["'`].*/s, ""),
    });
  }
  return { path, text, settings: settingsOf(table, path, text) };
}

/** The nearest, from `folder` up to `top`. */
export function findProjectFile(folder: string, top = folder): string | undefined {
  const path = join(folder, PROJECT_FILE);
  if (existsSync(path)) return path;
  return folder === top ? undefined : findProjectFile(dirname(folder), top);
}
