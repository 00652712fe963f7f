// Reads each test's result from a runner's report. A report may be cut short, so none of these needs it whole.
import { tryRead } from "../../base/try-read.ts";
import type { TestResult } from "../../channel/test-results.ts";

type Status = TestResult["status"];

const ENTITIES: Record<string, string> = { lt: "<", gt: ">", amp: "&", quot: '"', apos: "'" };
const XML_TAG = /<!\[CDATA\[[\s\S]*?(?:\]\]>|$)|<!--[\s\S]*?(?:-->|$)|<(\/?)([\w-]+)((?:[^<>"']|"[^"<]*"|'[^'<]*')*)>/g;

function attributesOf(text: string): Partial<Record<string, string>> {
  const decode = (value: string): string =>
    value.replace(/&(#x?)?(\w+);/g, (whole, numeric: string | undefined, name: string) =>
      numeric ? String.fromCharCode(Number(numeric === "#x" ? `0x${name}` : name)) : (ENTITIES[name] ?? whole),
    );
  const pairs = [...text.matchAll(/([\w-]+)\s*=\s*(?:"([^"]*)"|'([^']*)')/g)];
  return Object.fromEntries(pairs.map(([, name, double, single]) => [name, decode(double ?? single ?? "")]));
}

function junitCase({ file, classname = "", name = "", status }: Partial<Record<string, string>>): TestResult {
  const outcome = /^(notrun|disabled|skipped)$/.test(status ?? "") ? "skipped" : "passed";
  if (!file) return { file: classname, name, status: outcome };
  // pytest's class name starts with the file's module, and a file that it could not collect has only that name.
  const module = file.replace(/\.py$/, "").replaceAll("/", ".");
  if (!classname && name === module) return { file, name: "", status: outcome };
  const suite = `${classname}.`.startsWith(`${module}.`) ? classname.slice(module.length + 1) : classname;
  return { file, name: suite ? `${suite} > ${name}` : name, status: outcome };
}

export function readJunit(xml: string): TestResult[] {
  const tests: TestResult[] = [];
  let open: TestResult | undefined;
  for (const [, closes, tag, attributes = ""] of xml.matchAll(XML_TAG)) {
    if (tag === "testcase") {
      open = closes ? undefined : junitCase(attributesOf(attributes));
      if (open) tests.push(open);
      if (attributes.endsWith("/")) open = undefined;
    } else if (open && (tag === "failure" || tag === "error")) open.status = "failed";
    else if (open?.status === "passed" && tag === "skipped") open.status = "skipped";
  }
  return tests;
}

interface JestFile {
  name: string;
  status: string;
  assertionResults: { ancestorTitles: string[]; title: string; status: string }[];
}

/** Vitest writes the same. */
export function readJest(json: string): TestResult[] {
  const files: JestFile[] = tryRead(() => JSON.parse(json).testResults) ?? [];
  return files.flatMap(({ name: file, status, assertionResults }) => {
    if (assertionResults.length === 0 && status === "failed") return { file, name: "", status };
    return assertionResults.map(({ ancestorTitles, title, status }) => ({
      file,
      name: [...ancestorTitles, title].filter(Boolean).join(" > "),
      status: status === "passed" || status === "failed" ? status : "skipped",
    }));
  });
}

export const readNode = (lines: string): TestResult[] =>
  lines.split("\n").flatMap((line) => tryRead(() => JSON.parse(line)) ?? []);

const GO_STATUS: Record<string, Status> = { PASS: "passed", FAIL: "failed", SKIP: "skipped" };

/** The package's folder, then a test binary's verbose output. */
export function readGo(text: string): TestResult[] {
  const file = text.slice(0, text.indexOf("\n"));
  const tests = new Map<string, Status>();
  for (const [, started, ending = "", name = ""] of text.matchAll(/(?:(=== RUN) |--- (PASS|FAIL|SKIP):) +(\S+)/g)) {
    // A test that started and never ended took the binary down with it.
    tests.set(name, started ? "failed" : (GO_STATUS[ending] as Status));
  }
  if (tests.size === 0 && !/^\W?PASS$/m.test(text)) tests.set("", "skipped");
  return [...tests].map(([name, status]) => ({ file, name, status }));
}

const CARGO_STATUS: Record<string, Status> = { ok: "passed", FAILED: "failed", ignored: "skipped" };

export function readCargo(text: string): TestResult[] {
  const tests: TestResult[] = [];
  // Each test binary's output follows a line that names it.
  for (const section of Bun.stripANSI(text).split(/^ +(?=Running |Doc-tests )/m)) {
    const [, source = "", binary] = /^Running (?:unittests )?(\S+) \(.*\/(.+)-[\da-f]+\)/.exec(section) ?? [];
    const file = binary ? `${binary} ${source}` : "doc-tests";
    for (const [, name = "", output = ""] of section.matchAll(/\btest (\S.*?) \.\.\. ([\s\S]*?)(?=\btest \S|$)/g)) {
      // With --nocapture, what a test prints comes before its result.
      const [, ending = "FAILED"] = /^(ok|FAILED|ignored)\b/m.exec(output) ?? [];
      const plain = name.replace(/ \(line \d+\)| - should panic/g, "");
      tests.push({ file, name: plain, status: CARGO_STATUS[ending] as Status });
    }
    const hasEndedEarly = /^running [1-9]/m.test(section) && !/^test result: /m.test(section);
    if (hasEndedEarly) tests.push({ file, name: "", status: "skipped" });
  }
  return tests;
}

/** CTest's `LastTest.log`. `notRun` is its `LastTestsDisabled.log`, which lists the tests that were skipped. */
export function readCtest(log: string, notRun: string): TestResult[] {
  const skipped = new Set(notRun.split("\n").map((line) => line.replace(/^\d+:/, "")));
  return log.split(/^(?=\d+\/\d+ Testing: )/m).flatMap((section) => {
    const name = /^\d+\/\d+ Testing: (.*)/.exec(section)?.[1];
    if (!name) return [];
    const hasPassed = /^Test Passed\.$/m.test(section.slice(section.lastIndexOf("<end of output>")));
    return { file: "ctest", name, status: skipped.has(name) ? "skipped" : hasPassed ? "passed" : "failed" };
  });
}

const TAP_LINE = /^ *(not )?ok(?: +\d+|(?= )|$)(?: +-)? *(.*?)(?: *(?<!\\)# *(SKIP|TODO|time=).*)?$/gim;

/** Without a plan, a line that starts with "ok" is only output. */
export function readTap(output: string): TestResult[] {
  if (!/^1\.\.\d+|^TAP version/m.test(output)) return [];
  const lines = output.match(/^ *(not )?ok( \d+| -|$).*/gm) ?? [];
  return [...lines.join("\n").matchAll(TAP_LINE)].map(([line, not, name, directive = "time="]) => ({
    file: "",
    name: name || `test ${/\d+/.exec(line) ?? ""}`,
    status: directive !== "time=" ? "skipped" : not ? "failed" : "passed",
  }));
}
