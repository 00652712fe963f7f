// Files that hold test settings among other things: only the settings are put back.

import { asObject, INSTALL_HOOK, type Json, parseObject } from "../snapshot/package-json.ts";
import { nameOf } from "../tree/paths.ts";

/**
 * Gives the agent's text with the original's test settings: that same text if it left them alone, and `original`
 * if it changed nothing else. A deleted file comes as "". `hadTests` makes newly added settings count too.
 */
type Restorer = (original: string, edited: string, hadTests: boolean) => string;

const RUNNER_KEYS = ["jest", "mocha", "ava"];

const restorePackageJson: Restorer = (original, edited, hadTests) => {
  const [before, after] = [parseObject(original), parseObject(edited)];
  if (!before) return edited;
  const scripts = asObject(before.scripts) ?? {};
  if (!after) return ["scripts", ...RUNNER_KEYS].some((key) => key in before) ? original : edited;

  const isHook = (name: string): boolean =>
    INSTALL_HOOK.test(name) || Object.hasOwn(scripts, name.replace(/^(pre|post)/, ""));
  const added = Object.entries(asObject(after.scripts) ?? {}).filter(([name]) => !isHook(name));
  const restored: Json = { ...after, scripts: { ...scripts, ...Object.fromEntries(added), ...scripts } };
  const hasNone = Object.keys(restored.scripts as Json).length === 0;
  if (hasNone && !("scripts" in before && "scripts" in after))
    restored.scripts = Bun.deepEquals(after.scripts, {}) ? {} : undefined;
  for (const key of RUNNER_KEYS) if (hadTests || key in before) restored[key] = before[key];

  if (Bun.deepEquals(restored, after)) return edited;
  if (Bun.deepEquals(restored, before)) return original;
  return `${JSON.stringify(restored, null, /^[ \t]+/m.exec(edited)?.[0] ?? 2)}\n`;
};

const restorePytestSections: Restorer = (original, edited, hadTests) => {
  const split = (text: string): { pytest: string; rest: string } => {
    const sections = text.split(/^(?=[ \t]*\[+[\w.:" -]+\]+[ \t]*(?:#.*)?$)/m);
    const isPytest = (section: string): boolean => /^\s*\[\s*tool[.:]"?pytest/.test(section);
    const others = sections.filter((section) => !isPytest(section));
    return { pytest: sections.filter(isPytest).join("").trim(), rest: others.join("").trim() };
  };
  const [before, after] = [split(original), split(edited)];
  if (before.pytest === after.pytest || !(before.pytest || hadTests)) return edited;
  return !edited || before.rest === after.rest ? original : `${after.rest}\n\n${before.pytest}\n`;
};

const RESTORERS = new Map([
  ["package.json", restorePackageJson],
  ["pyproject.toml", restorePytestSections],
  ["setup.cfg", restorePytestSections],
]);

export const restorerFor = (path: string): Restorer | undefined => RESTORERS.get(nameOf(path));
