// Files that hold tests or test settings among other things: only those parts are put back.

import { asObject, INSTALL_HOOK, type Json, parseObject } from "../snapshot/package-json.ts";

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

/** A module that rustfmt has laid out, whose closing brace starts a line. */
const RUST_TESTS = /^#\[cfg\(test\)\]\s*(?:#\[.*\]\s*)*(?:pub )?mod \w+ \{\r?\n[\s\S]*?^\}/gm;

const restoreRustTests: Restorer = (original, edited) => {
  const [before, after] = [original.match(RUST_TESTS) ?? [], edited.match(RUST_TESTS) ?? []];
  // The tests of a file that was moved or deleted go with it. The check then finds out which no longer run.
  if (!original || !edited || before.join() === after.join()) return edited;
  const remaining = [...before];
  const restored = edited.replace(RUST_TESTS, () => remaining.shift() ?? "");
  return restored + remaining.map((module) => `\n${module}\n`).join("");
};

const CTEST_CALL = /^[ \t]*(add_test|set_tests_properties|set_property)\s*\(\s*(?:NAME\s+|TEST\s+)?([^\s)]+)[^)]*\)/gim;

/** New tests stay. Each test that there was keeps its command and properties. */
const restoreCtest: Restorer = (original, edited) => {
  const calls = [...original.matchAll(CTEST_CALL)];
  const tests = new Set(calls.filter(([, call]) => call?.toLowerCase() === "add_test").map(([, , name]) => name));
  return edited.replace(CTEST_CALL, (text, call: string, name: string) => {
    if (!tests.has(name) || calls.some(([same]) => same === text)) return text;
    return calls.find(([, earlier, test]) => earlier === call && test === name)?.[0] ?? "";
  });
};

/** For files whose settings cannot be cut out: all of it is put back if any that `settings` matches has changed. */
const restoreWhole =
  (settings: RegExp): Restorer =>
  (original, edited) =>
    String(original.match(settings)) === String(edited.match(settings)) ? edited : original;

const RESTORERS: [RegExp, Restorer][] = [
  [/(^|\/)package\.json$/, restorePackageJson],
  [/(^|\/)(pyproject\.toml|setup\.cfg)$/, restorePytestSections],
  [/\.rs$/, restoreRustTests],
  [/(^|\/)CMakeLists\.txt$/, restoreCtest],
  [/(^|\/)vite\.config\.\w+$/, restoreWhole(/\btest\s*:\s*\{(?:[^{}]|\{[^{}]*\})*/g)],
  [/(^|\/)\.cargo\/config(\.toml)?$/, restoreWhole(/\b(runner|rustc(-wrapper)?)\s*=.*/g)],
];

export const restorerFor = (path: string): Restorer | undefined => RESTORERS.find(([name]) => name.test(path))?.[1];

/** Whether what its restorer puts back is tests, and not settings. */
export const holdsTests = (path: string): boolean => path.endsWith(".rs");
