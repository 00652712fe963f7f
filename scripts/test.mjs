// `npm test`: set-up, lint, types, build, then the tests in isolation.
// `--no-checks` leaves out lint and types; other arguments go to `bun test`.
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { join } from "node:path";
import { runIsolated } from "./isolated.mjs";
import { ROOT } from "./paths.mjs";
import { runAsScript, runPackageScript } from "./programs.mjs";
import { setUp } from "./setup.mjs";

export const TEST_TIMEOUT_MS = 120_000;
/** One more than the cores, as tests spend part of their time waiting. */
const WORKERS = Math.min(availableParallelism() + 1, 4);

function readCounts(junitReport) {
  const xml = existsSync(junitReport) ? readFileSync(junitReport, "utf8") : "";
  const count = (name) => Number(xml.match(new RegExp(`<testsuites [^>]*\\b${name}="(\\d+)"`))?.[1] ?? 0);
  const [failed, skipped] = [count("failures"), count("skipped")];
  return { passed: count("tests") - failed - skipped, failed, skipped };
}

async function runTests(args, isolate) {
  const folder = mkdtempSync(join(tmpdir(), "tangle-report-"));
  const report = join(folder, "junit.xml");
  try {
    const flags = [`--timeout=${TEST_TIMEOUT_MS}`, "--reporter=junit", `--reporter-outfile=${report}`];
    const command = ["bun", "test", ...flags, ...args];
    return { exitCode: await isolate(command, { cwd: ROOT }), ...readCounts(report) };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

function problemWith({ exitCode, passed, failed, skipped }, args) {
  // Bun reports the tests that a name pattern leaves out as skipped.
  const filteredByName = args.some((arg) => /^(-t|--test-name-pattern)/.test(arg));
  if (skipped > 0 && !filteredByName) return `${skipped} skipped: every test must run.`;
  if (passed + failed === 0) return "No test ran.";
  if (exitCode !== 0 && failed === 0) return `bun test exited with ${exitCode}: see the errors outside any test above.`;
}

/** Builds, runs a `bun test` through `isolate` for each list of arguments, side by side, and resolves to the exit code. */
export async function buildAndTest(argumentLists, isolate) {
  runPackageScript("build");
  const outcomes = await Promise.all(argumentLists.map((args) => runTests(args, isolate)));
  const problems = outcomes.flatMap((outcome, index) => problemWith(outcome, argumentLists[index]) ?? []);
  const total = (name) => outcomes.reduce((sum, outcome) => sum + outcome[name], 0);
  for (const problem of problems) console.error(problem);
  console.log(`${total("passed")} passed, ${total("failed")} failed`);
  return problems.length > 0 || total("failed") > 0 ? 1 : 0;
}

await runAsScript(import.meta.url, async (argv) => {
  const args = argv.filter((arg) => arg !== "--no-checks");
  await setUp({ forTests: true });
  if (!argv.includes("--no-checks")) runPackageScript("check");
  return buildAndTest([[`--parallel=${WORKERS}`, ...args]], runIsolated);
});
