// Compares the tests of two runs of a check. No I/O.
import { MAX_NAMED_TESTS, type NamedTests, type TestChanges, type TestCounts } from "../../api/verification.ts";
import { type TestResult, testId } from "../../channel/test-results.ts";

const MAX_NAME_LENGTH = 300;

export type Comparison = Record<Exclude<keyof TestChanges, "before" | "after">, TestResult[]>;

export const named = (tests: TestResult[]): NamedTests => ({
  count: tests.length,
  names: tests.slice(0, MAX_NAMED_TESTS).map((test) => testId(test).slice(0, MAX_NAME_LENGTH)),
});

/** A name without what an honest change may alter in a test that passes: parameters, numbers and hashes. */
const shapeOf = (test: TestResult): string => testId(test).replace(/\[.*\]$|[\da-f]{6,}|\d+/g, "#");
/** Rust names a doctest by its line. */
const DOCTEST = /\(line \d+\)/;

/** For a file that had no results of single tests, what its tests now amount to. */
function wholeFile({ file }: TestResult, tests: TestResult[] = []): TestResult | undefined {
  const worst = (["failed", "passed", "skipped"] as const).find((one) => tests.some(({ status }) => status === one));
  return worst && { file, name: "", status: worst };
}

/** `unsteady` are the ids of tests that have another name in each run. */
export function compareTests(before: TestResult[], after: TestResult[], unsteady: string[] = []): Comparison {
  const found: Comparison = {
    fixed: [],
    broken: [],
    stillFailing: [],
    missing: [],
    skipped: [],
    added: [],
    addedFailing: [],
  };
  const now = new Map(after.map((test) => [testId(test), test]));
  const known = new Set(before.map(testId));
  const unloaded = new Set(before.filter(({ name }) => !name).map(({ file }) => file));
  const fresh = after.filter((test) => !known.has(testId(test)) && !unloaded.has(test.file));
  const [byFile, byShape] = [Map.groupBy(after, ({ file }) => file), Map.groupBy(fresh, shapeOf)];
  const [isUnsteady, unmatched] = [new Set(unsteady), new Set(fresh)];
  const freshByFile = Map.groupBy(fresh, ({ file }) => file);
  function renamed(test: TestResult): TestResult | undefined {
    // A failing case that gives way to another has not been fixed.
    const mayChange = isUnsteady.has(testId(test)) || test.status === "passed" || DOCTEST.test(test.name);
    const lists = [mayChange && byShape.get(shapeOf(test)), isUnsteady.has(testId(test)) && freshByFile.get(test.file)];
    for (const list of lists)
      while (list && list.length > 0) {
        const candidate = list.shift() as TestResult;
        if (unmatched.delete(candidate)) return candidate;
      }
  }

  for (const test of before.filter(({ status }) => status !== "skipped")) {
    const later = now.get(testId(test)) ?? (test.name ? renamed(test) : wholeFile(test, byFile.get(test.file)));
    // A file that no longer loads takes its tests with it.
    const status = later?.status ?? (now.get(test.file)?.status === "failed" ? "failed" : "missing");
    if (status === "missing" || status === "skipped") found[status].push(test);
    else if (status === "failed") found[test.status === "failed" ? "stillFailing" : "broken"].push(test);
    else if (test.status === "failed") found.fixed.push(test);
  }
  const hadTests = new Set(before.map(({ file }) => file));
  for (const test of unmatched) {
    if (test.status === "passed") found.added.push(test);
    else if (test.status === "failed" && (test.name || !hadTests.has(test.file))) found.addedFailing.push(test);
  }
  for (const test of before) {
    if (test.status === "skipped" && now.get(testId(test))?.status === "failed") found.broken.push(test);
  }
  // Code that did not compile ran no test before. Skipping them all is still no way to pass.
  if (!after.some(({ status }) => status === "passed") && found.missing.length + found.skipped.length === 0)
    found.skipped = fresh.filter(({ status }) => status === "skipped");
  return found;
}

/** The skipped tests that did not run before, as their file or the whole run had failed to load. */
export function skippedUnseen(before: TestResult[], after: TestResult[]): TestResult[] {
  const known = new Set(before.map(testId));
  return after.filter((test) => test.status === "skipped" && !known.has(testId(test)));
}

export const failingIn = ({ broken, stillFailing, addedFailing }: Comparison): TestResult[] => [
  ...broken,
  ...stillFailing,
  ...addedFailing,
];

function countsOf(tests: TestResult[]): TestCounts {
  const counts = { passed: 0, failed: 0, skipped: 0 };
  for (const { status } of tests) counts[status]++;
  return counts;
}

export function testChanges(before: TestResult[], after: TestResult[], comparison: Comparison): TestChanges {
  const lists = Object.entries(comparison).map(([name, tests]) => [name, named(tests)]);
  return { before: countsOf(before), after: countsOf(after), ...Object.fromEntries(lists) };
}
