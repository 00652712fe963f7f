// Fills in a command's flags from the project's `tangle.toml`, and below that from the user's config.
import { dirname } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { tangleHome } from "../../base/local-engine.ts";
import { type Flags, flag, flagName, takesMany } from "../../cli/flags.ts";
import { convert } from "../../cli/parse-flags.ts";
import { status } from "../../cli/progress.ts";
import { configPath, peekConfig } from "../../formats/config-file.ts";
import {
  findProjectFile,
  type ProjectFile,
  readProjectFile,
  type Setting,
  settingsOf,
} from "../../formats/project-file.ts";
import { resolveUserPath } from "../../formats/user-file.ts";
import { repositoryTop } from "../../workspace/git/top.ts";
import { BUDGET_KEYS, needsTrust, requireTrust } from "./trust.ts";

type Given = Map<string, unknown>;

interface Use {
  /** The only keys that apply. The file then implies no `--from`. */
  only?: string[];
  /** This command's flags for some keys, or null where it has none that means the same. */
  flagFor?: Record<string, string | null>;
  /** With no project's file, it works on the current folder. */
  impliesFrom?: boolean;
  /** Its source is no folder of the user's. */
  withoutProject?: boolean;
}

/** The keys that hold for one turn, and so also in a sandbox that exists. */
export const TURN_KEYS = ["timeout", ...BUDGET_KEYS];
const SWITCH = flag.enum("value", ["true", "false"], "");
const CHECK_KEYS = ["retries", "verify-timeout", "protect"];
/** What a higher layer may say that leaves no place for a key. */
const REPLACED_BY: Record<string, string[]> = {
  network: ["allowHost"],
  "allow-host": ["network"],
  harness: ["profile", "account"],
  model: ["profile", "account"],
};

export async function projectFileAt(folder: string): Promise<ProjectFile | undefined> {
  const path = findProjectFile(folder, repositoryTop(folder));
  return path ? readProjectFile(path) : undefined;
}

export async function userDefaults(): Promise<Setting[]> {
  const home = tangleHome();
  return settingsOf((await peekConfig(home)).defaults, `"defaults" in ${configPath(home)}`);
}

function flagValueOf(flags: Flags, name: string, { key, values, place }: Setting): unknown {
  const flag = flags[name];
  if (!flag) return undefined;
  try {
    if (flag.type === "boolean") return convert(key, SWITCH, values[0] ?? "") === "true";
    const converted = values.map((text) => convert(key, flag, text));
    return takesMany(flag) ? converted : converted[0];
  } catch (thrown) {
    const { summary, advice } = TangleError.from(thrown);
    const nextStep = advice.nextStep ?? `Change it there, or pass ${flagName(name)}.`;
    throw new TangleError("FILE_INVALID", `${place} is not valid for this command`, { cause: summary, nextStep });
  }
}

/** Adds one layer to `given`, and returns the settings that it used. */
function addLayer(flags: Flags, given: Given, settings: Setting[], { only, flagFor = {} }: Use): Setting[] {
  const above = new Map(given);
  const isOn = (name: string): boolean => given.has(name) && given.get(name) !== false;
  const nameOf = (key: string): string =>
    key in flagFor
      ? (flagFor[key] ?? "")
      : key.replace("services", "service").replace(/-(.)/g, (_, letter) => letter.toUpperCase());
  // A model goes only with the agent that it was chosen for.
  const harness = settings.find(({ key }) => key === "harness")?.values[0];
  const hasOtherHarness =
    harness !== undefined && [above.get(nameOf("harness")) ?? harness].flat().some((one) => one !== harness);
  const checkFirst = settings.toSorted((a, b) => Number(b.key === "verify") - Number(a.key === "verify"));
  return checkFirst.filter((setting) => {
    const { key, place } = setting;
    const name = nameOf(key);
    const flag = flags[name];
    if (only && !only.includes(key)) return false;
    const isRelied = key === "verify" || BUDGET_KEYS.includes(key);
    if (!flag && isRelied && "maxTokens" in flags) status.warn(`This command does not use the ${key} of ${place}`);
    if (given.has(name) && key !== "env") return false;
    const value = flagValueOf(flags, name, setting);
    const rivals = Object.keys(flags).filter(
      (other) => flags[other]?.conflicts?.includes(name) || flag?.conflicts?.includes(other),
    );
    const isReplaced = REPLACED_BY[key]?.some((other) => above.has(other)) || (key === "model" && hasOtherHarness);
    const lacksCheck = CHECK_KEYS.includes(key) && "verify" in flags && !isOn("verify");
    if (value === undefined || rivals.some(isOn) || isReplaced || lacksCheck || (flag?.needs && !isOn(flag.needs)))
      return false;
    // Of two values for one variable, the later counts.
    given.set(name, key === "env" ? [value, given.get(name) ?? []].flat() : value);
    return true;
  });
}

/** For a command's `defaults`. Where no folder is given, a project's file implies its own. */
export async function addDefaults(flags: Flags, given: Given, use: Use = {}): Promise<void> {
  const from = given.get("from") as string | undefined;
  const own = await userDefaults();
  const file = use.withoutProject ? undefined : await projectFileAt(resolveUserPath(from ?? "."));
  if (!from && !use.only && (file || use.impliesFrom)) given.set("from", file ? dirname(file.path) : ".");
  if (file) {
    const used = addLayer(flags, given, file.settings, use);
    requireTrust(
      file,
      used.filter((setting) => needsTrust(setting, own)),
    );
  }
  addLayer(flags, given, own, use);
}
