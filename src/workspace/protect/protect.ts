// The versions of a result that a check runs on: an agent that edits the tests has not made them pass.

import { editedCommit } from "../changes/edit.ts";
import { FIND_RENAMES } from "../changes/store.ts";
import { diffTrees, type Edits, listTree, MODE, type PathChange, readTexts, type Version } from "../git/objects.ts";
import { type Git, runGit } from "../git/run.ts";
import type { Snapshot } from "../snapshot/snapshot-types.ts";
import { nameOf } from "../tree/paths.ts";
import { isRunnerConfig, isStandIn, isTestCase, isTestFile } from "../tree/test-files.ts";
import { findCheckPrograms } from "./check-programs.ts";
import { protectMatcher } from "./globs.ts";
import { holdsOnlyTests, isProductCode, isReported, type Reported } from "./reported-tests.ts";
import { holdsTests, restorerFor } from "./test-settings.ts";

/** Larger changes are not searched for the names of new test files. */
const MAX_SEARCHED_FILES = 200;
const SKIP_CALL = /\b(skip|importorskip|xfail|Skipf?|SkipNow|assume\w+)\(|\bSkip(Test|ped)\b/g;
const PROSE = /\.(md|rst|adoc)$/;

export interface Protection {
  /** The check. */
  command?: string;
  protect?: readonly string[];
  protectDefaults?: boolean;
  /** The tests that ran on the untouched source. */
  reported?: Reported;
}

export interface Versions {
  /** The agent's code, with the source's tests and test settings, and no new tests. */
  originals: string;
  /** The result, but for what `--protect` names. */
  own: string;
  /** The source's code with the agent's tests, if it touched any. */
  testsOnly?: string;
  protectedChanged: string[];
  /** New test files that `originals` leaves out. */
  newTests: string[];
  /** New files that a runner would load in place of itself. */
  standIns: string[];
  /** It changed the script, recipe or package scripts that the check runs. */
  changesProgram: boolean;
  /** Each of `protectedChanged` is a test or a runner's setting. */
  onlyTestsChanged: boolean;
  /** Its code, apart from tests, can now make a test skip itself. */
  addsSkips(): Promise<boolean>;
  /** Each of `protectedChanged` is a test file that only gained lines. */
  onlyAddsToTests: boolean;
}

/** Why a change is kept from `originals`. */
type Role = "named" | "stand-in" | "program" | "test" | "setting" | "new-test";

interface Withheld {
  path: string;
  role: Role;
  /** The path's version in `originals`, and in `testsOnly`. */
  original: Version | undefined;
  tests: Version | undefined;
  onlyGainedLines?: boolean;
}

function onlyGainedLines(before: string, after: string): boolean {
  const lines = after.split("\n");
  let at = 0;
  return before.split("\n").every((line) => {
    at = lines.indexOf(line, at) + 1;
    return at > 0;
  });
}

/** Whether a recipe has gained nothing but the names of the agent's new C or C++ files, or of their objects. */
function onlyListsNewFiles(before: string, after: string, added: string[]): boolean {
  const stemOf = (path: string): string => nameOf(path).replace(/\.(c|cc|cpp|cxx|h|hpp|o)$/, ".o");
  const stems = new Set(added.map(stemOf).filter((stem) => stem.endsWith(".o")));
  const otherWords = (text: string): string =>
    text.replace(/[ \t]+(?:\\\n\s*)?([\w./-]+)/g, (whole, word: string) => (stems.has(stemOf(word)) ? "" : whole));
  return before !== after && otherWords(after) === otherWords(before);
}

/** All the text of the changed code, as it was and as it is. */
function codeOnBothSides(git: Git, changes: PathChange[]): Promise<[before: string, after: string]> {
  const searched = changes.filter(({ path }) => !PROSE.test(path)).slice(0, MAX_SEARCHED_FILES);
  async function textOn(side: "before" | "after"): Promise<string> {
    const versions = searched.map((change) => change[side]);
    return (await readTexts(git, versions)).join("\n");
  }
  return Promise.all([textOn("before"), textOn("after")]);
}

async function addsSkips(git: Git, base: string, originals: string): Promise<boolean> {
  const [before, after] = await codeOnBothSides(git, await diffTrees(git, base, originals));
  const skipsIn = (text: string): number => text.match(SKIP_CALL)?.length ?? 0;
  return skipsIn(after) > skipsIn(before);
}

const writeText = async (git: Git, text: string): Promise<Version> => ({
  mode: MODE.file,
  id: await runGit(git, ["hash-object", "-w", "--stdin"], text),
});

/** For a file that holds tests or their settings among other things. */
async function withheldPart(git: Git, change: PathChange, hadTests: boolean): Promise<Withheld | undefined> {
  const { path, before, after } = change;
  const restore = restorerFor(path);
  if (!restore) return undefined;
  const [was = "", edited = ""] = await readTexts(git, [before, after]);
  const restored = restore(was, edited, hadTests);
  if (restored === edited) return undefined;
  const original = restored === was ? before : await writeText(git, restored);
  if (!holdsTests(path)) {
    const role = nameOf(path) === "package.json" ? "program" : "setting";
    return { path, role, original, tests: before };
  }
  const tests = before ? await writeText(git, restore(edited, was, hadTests)) : after;
  return { path, role: "test", original, tests, onlyGainedLines: onlyGainedLines(restored, edited) };
}

/** New test files that the check, the agent's code or its build now names. Without them it might not even compile. */
async function neededFiles(git: Git, command: string, added: string[], code: PathChange[]): Promise<string[]> {
  const candidates = added.filter((path) => !isTestCase(path));
  const [before, after] = await codeOnBothSides(git, candidates.length > 0 ? code : []);
  const mentions = (text: string, path: string): number => text.split(nameOf(path).replace(/\.\w+$/, "")).length;
  const isNamedByCode = (path: string): boolean => mentions(after, path) > mentions(before, path);
  return [...added.filter((path) => command.includes(path)), ...candidates.filter(isNamedByCode)];
}

async function findWithheld(
  git: Git,
  snapshot: Snapshot,
  { base, result }: { base: string; result: string },
  { command = "", protect = [], protectDefaults = true, reported = [] }: Protection,
): Promise<Withheld[]> {
  const matchers = protect.map((glob) => protectMatcher(snapshot, glob));
  const [tree, changes] = await Promise.all([listTree(git, base), diffTrees(git, base, result)]);
  const files = new Map([...tree].filter(([, { mode }]) => mode !== MODE.tree));
  const hadTests = [...files.keys()].some(isTestFile);
  const programs = await findCheckPrograms(
    command,
    {
      has: (path) => files.has(path),
      read: async (path) => (await readTexts(git, [files.get(path)])).join(""),
    },
    snapshot.workdir,
  );
  const added = new Set(changes.filter(({ before }) => !before).map(({ path }) => path));
  const code = changes.filter(({ path }) => !isTestFile(path));
  const needed = await neededFiles(git, command, [...added].filter(isTestFile), code);

  async function roleOf({ path, before, after }: PathChange): Promise<Role | undefined> {
    if (matchers.some((matches) => matches(path))) return "named";
    if (!protectDefaults) return undefined;
    if (!before && isStandIn(path, (other) => files.has(other) || added.has(other))) return "stand-in";
    if (isRunnerConfig(path) && (before || hadTests)) return "setting";
    if (isTestFile(path) && (isTestCase(path) || !isProductCode(reported, path))) return before ? "test" : "new-test";
    if (!programs.has(path) && !isReported(reported, path)) return undefined;
    const [was = "", now = ""] = await readTexts(git, [before, after]);
    if (programs.has(path)) return before && onlyListsNewFiles(was, now, [...added]) ? undefined : "program";
    return before && holdsOnlyTests(reported, path, was) ? "test" : undefined;
  }

  const withheld: Withheld[] = [];
  for (const change of changes) {
    const { path, before, after } = change;
    const role = await roleOf(change);
    if (!role) {
      const part = protectDefaults && (await withheldPart(git, change, hadTests));
      if (part) withheld.push(part);
      continue;
    }
    // In a source with no tests, the agent's are all that there is to run.
    const stays = role === "new-test" && (!hadTests || needed.includes(path));
    const [was = "", now = ""] = role === "test" && isTestCase(path) ? await readTexts(git, [before, after]) : [];
    const tests = ["test", "setting", "new-test"].includes(role) ? after : before;
    const gained = Boolean(now) && onlyGainedLines(was, now);
    withheld.push({ path, role, original: stays ? after : before, tests, onlyGainedLines: gained });
  }
  return withheld;
}

export async function versionsToCheck(
  snapshot: Snapshot,
  work: { base: string; result: string },
  protection: Protection,
): Promise<Versions> {
  const { base, result } = work;
  const git = { gitDir: snapshot.store };
  const commitOn = (parent: string, edits: Edits): Promise<string> =>
    editedCommit(snapshot, parent, edits, "Put protected files back");
  const withheld = await findWithheld(git, snapshot, work, protection);
  // A protected file that was moved is a change to it, and not a new file.
  const renames = withheld.length > 0 ? await diffTrees(git, base, result, FIND_RENAMES) : [];
  for (const { path, oldPath, after } of renames) {
    const role = withheld.find((one) => one.path === oldPath && one.original)?.role;
    const own = withheld.find((one) => one.path === path);
    const isWhole = role && !restorerFor(oldPath ?? "");
    if (isWhole && own) Object.assign(own, { role, original: undefined });
    else if (isWhole) withheld.push({ path, role, original: undefined, tests: after });
  }
  const withRole = (...roles: Role[]): Withheld[] => withheld.filter(({ role }) => roles.includes(role));
  const pathsOf = (some: Withheld[]): string[] => some.map(({ path }) => path).sort();
  const editsOf = (some: Withheld[], side: "original" | "tests"): Edits =>
    new Map(some.map((one) => [one.path, one[side]]));
  const changed = withheld.filter(({ role }) => role !== "new-test");
  const hasTests = withRole("test", "new-test").some(({ tests }) => tests);
  const originals = await commitOn(result, editsOf(withheld, "original"));
  return {
    originals,
    own: await commitOn(result, editsOf(withRole("named"), "original")),
    testsOnly: hasTests ? await commitOn(base, editsOf(withheld, "tests")) : undefined,
    protectedChanged: pathsOf(changed),
    newTests: pathsOf(withRole("new-test")),
    standIns: pathsOf(withRole("stand-in")),
    changesProgram: withRole("program").length > 0,
    addsSkips: () => addsSkips(git, base, originals),
    onlyTestsChanged: changed.length === withRole("test", "setting").length,
    onlyAddsToTests: changed.every(({ onlyGainedLines }) => onlyGainedLines),
  };
}
