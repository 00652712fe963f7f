// Finds the reports that a check left, and makes one list of tests from them.
import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { tryRead } from "../../base/try-read.ts";
import { type TestResult, testId } from "../../channel/test-results.ts";
import { readCargo, readCtest, readGo, readJest, readJunit, readNode, readTap } from "./formats.ts";

type Report = TestResult[];

/** By the first word of a report's name. */
const READERS: Record<string, (text: string) => Report> = {
  bun: readJunit,
  cargo: readCargo,
  go: readGo,
  jest: readJest,
  vitest: readJest,
  node: readNode,
};
/** A report in one of these is a test's own sample, or a package's. */
const HOLDS_NO_REPORTS = /^(\.git|node_modules|site-packages|(test-)?classes|resources|_*fixtures_*|testdata)$/;
const REPORT_NAME = /\.(xml|tap)$|^LastTest\.log$/;
/** Beside a runner's own report, a file with any other name is likelier a test's output. */
const USUAL_REPORT_NAME = /(^TEST-|junit|report|results?).*\.xml$|\.tap$|^LastTest\.log$/i;
/** pytest writes only the last report that it is asked for, and says where. */
const PYTEST_REPORT = /generated xml file: (\/.+?\.xml)/g;
const SEVERITY = { passed: 0, skipped: 1, failed: 2 };

const textOf = (path: string): string => tryRead(() => readFileSync(path, "utf8")) ?? "";
const changedAt = (path: string): number => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

/** Maven, CTest and runners with a reporter of the project's own write into the workspace. */
function* reportsIn(folder: string, sinceMs: number, name: RegExp): Generator<Report> {
  for (const entry of tryRead(() => readdirSync(folder, { withFileTypes: true })) ?? []) {
    const path = join(folder, entry.name);
    if (entry.isDirectory() && !HOLDS_NO_REPORTS.test(entry.name)) yield* reportsIn(path, sinceMs, name);
    if (!entry.isFile() || !name.test(entry.name) || changedAt(path) <= sinceMs) continue;
    if (entry.name.endsWith(".xml")) yield readJunit(textOf(path));
    else if (entry.name.endsWith(".tap")) yield readTap(textOf(path));
    else yield readCtest(textOf(path), textOf(join(dirname(path), "LastTestsDisabled.log")));
  }
}

function readOwnReport(path: string): Report[] {
  const [runner = ""] = basename(path).split(".");
  const text = textOf(path);
  if (runner === "pytest") return text.split("<?xml").map(readJunit);
  const read = READERS[runner];
  if (!read) return [];
  return [text === "" && runner !== "node" ? [{ file: runner, name: "", status: "skipped" }] : read(text)];
}

/** Whether `report` is another reporter's account of the tests in one of `known`. */
function repeats(report: Report, known: Report[]): boolean {
  const samples = known.flatMap(([first]) => (first ? first.name.split(" > ").at(-1) || basename(first.file) : []));
  return report.some(({ name }) => samples.some((sample) => name.endsWith(sample)));
}

export interface ReportPlaces {
  workspace: string;
  /** The folder that the check starts in, from which tests are named. */
  cwd: string;
  /** The folder of the reports that our reporters asked for. */
  reports: string;
  outputFile: string;
  /** Older files in the workspace are not this check's. */
  sinceMs: number;
}

/** Of tests with one name, the worst in a report counts, and then the latest report, since a check may try again. */
export function readTests({ workspace, cwd, reports, outputFile, sinceMs }: ReportPlaces): TestResult[] {
  const paths = readdirSync(reports).map((name) => join(reports, name));
  const own = paths.sort((a, b) => changedAt(a) - changedAt(b)).flatMap(readOwnReport);
  const output = Bun.stripANSI(textOf(outputFile));
  const redirected = Array.from(output.matchAll(PYTEST_REPORT), ([, path = ""]) => path);
  own.push(
    ...redirected.filter((path) => tryRead(() => statSync(path).isFile())).map((path) => readJunit(textOf(path))),
  );
  const name = own.some((report) => report.length > 0) ? USUAL_REPORT_NAME : REPORT_NAME;
  const found = [...reportsIn(workspace, sinceMs, name)].filter((report) => !repeats(report, own));
  const printed = [readTap(output), output.includes("<testsuite") ? readJunit(output) : []];
  const tests = new Map<string, TestResult>();
  for (const report of [...own, ...found, ...printed.filter((report) => !repeats(report, [...own, ...found]))]) {
    for (const { file, name, status } of report.toSorted((a, b) => SEVERITY[a.status] - SEVERITY[b.status])) {
      // The workspace has another path in each sandbox of the `host` runtime.
      const relative = (text: string): string =>
        text.replaceAll(`${cwd}/`, "").replaceAll(`${workspace}/`, "").replaceAll(workspace, ".");
      const test = { file: relative(file), name: relative(name), status };
      tests.set(testId(test), test);
    }
  }
  return [...tests.values()];
}
