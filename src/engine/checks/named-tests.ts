// Grading by the tests that a task names, as SWE-bench does. No I/O.
import { nameTests } from "../../api/proof.ts";
import type { HiddenTests } from "../../api/verification.ts";
import { plural } from "../../base/format.ts";
import { type TestResult, testId } from "../../channel/test-results.ts";
import type { CheckRun } from "../store/store.ts";

type Status = TestResult["status"];

const WORST_FIRST: Status[] = ["failed", "skipped", "passed"];

/** The names that runners' own logs give a test, which are the ones in datasets. */
function otherNames({ file, name }: TestResult): string[] {
  const [, path = name, parameters = ""] = /^(.*?)(\[.*\])$/s.exec(name) ?? [];
  const parts = path.split(" > ");
  const [first = "", ...rest] = parts;
  // pytest reports a test that is inherited or wrapped under the file that defines it, with its own module first.
  const modules = [first, first.replace(/\.(\w+)$/, ".py::$1")].map((dotted) =>
    dotted.replace(/\.(?!py::)/g, "/").replace(/^[^:]*$/, "$&.py"),
  );
  const nodeIds = [[file, ...parts], ...modules.map((module) => [module, ...rest])].map(
    (id) => id.join("::") + parameters,
  );
  return [
    ...nodeIds,
    // SWE-bench read its names from a log, up to the first space.
    ...nodeIds.map((id) => id.replace(/\s.*/s, "")),
    ...[" > ", " ", " - "].map((between) => parts.join(between) + parameters),
    parts.at(-1) + parameters,
    ...[`${file}.${name}`, `${file}#${name}`, `${name} (${file})`, `${name} (${file}.${name})`],
  ];
}

/** A name that several tests go by has the worst of their results. */
function statusByName(tests: TestResult[]): Map<string, Status> {
  const byName = (namesOf: (test: TestResult) => string[]): [string, Status][] =>
    WORST_FIRST.toReversed().flatMap((status) =>
      tests
        .filter((test) => test.status === status)
        .flatMap((test) => namesOf(test).map((name) => [name, status] as [string, Status])),
    );
  return new Map([...byName(otherNames), ...byName((test) => [testId(test)])]);
}

export const namesTests = ({ failToPass = [], passToPass = [] }: HiddenTests): boolean =>
  failToPass.length + passToPass.length > 0;

/** Neither run has any of them, so the names do not fit the check, whatever the work is like. */
export function findsNoNamedTest({ failToPass = [], passToPass = [] }: HiddenTests, runs: CheckRun[]): boolean {
  const seen = statusByName(runs.flatMap(({ tests }) => tests));
  return ![...failToPass, ...passToPass].some((name) => seen.has(name));
}

/** Why the run is no pass, worded to follow "The check". */
export function namedTestsFault(hidden: HiddenTests, baseline: CheckRun, run: CheckRun): string | undefined {
  const { failToPass = [], passToPass = [], onlyNamedTests } = hidden;
  const [before, after] = [statusByName(baseline.tests), statusByName(run.tests)];
  const isPassing = (name: string): boolean => after.get(name) === "passed";
  // Reports give an expected failure as a skip.
  const isStillSkipped = (name: string): boolean => after.get(name) === "skipped" && before.get(name) === "skipped";
  const unmet = [
    ...failToPass.filter((name) => !isPassing(name)),
    ...passToPass.filter((name) => !isPassing(name) && !isStillSkipped(name)),
  ];
  const required = plural(failToPass.length + passToPass.length, "required test");
  const verb = unmet.every((name) => !after.has(name)) && run.exitCode === 0 ? "run" : "pass";
  if (unmet.length > 0)
    return `did not ${verb} ${unmet.length} of ${required}: ${nameTests({ count: unmet.length, names: unmet })}`;
  return run.exitCode === 0 || onlyNamedTests ? undefined : `failed with exit code ${run.exitCode}`;
}
