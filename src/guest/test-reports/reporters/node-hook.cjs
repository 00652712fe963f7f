// Loaded into every Node process of a check. If that is Jest, Vitest or Node's own runner, it is told to write a report.
const { readFileSync, writeFileSync } = require("node:fs");
const { join } = require("node:path");

const [, script = "", ...args] = process.argv;
const flags = [...process.execArgv, ...(process.env.NODE_OPTIONS || "").split(" ")];
const countFlags = (pattern) => flags.filter((flag) => pattern.test(flag)).length;

/** An empty report shows that a runner started and did not finish. */
function startReport(name) {
  const path = join(__dirname, "reports", name);
  writeFileSync(path, "");
  process.env.TANGLE_IN_TEST_RUNNER = "1";
  return path;
}

function addArguments(...added) {
  const end = process.argv.indexOf("--");
  process.argv.splice(end < 0 ? process.argv.length : end, 0, ...added);
}

function usesNodeTest() {
  if (!process.allowedNodeEnvironmentFlags.has("--test-reporter")) return false;
  if (process.execArgv.includes("--test")) return true;
  if (!/(test|spec)[^/]*\.[cm]?[jt]s$|\/tests?\/.*\.[cm]?[jt]s$/.test(script) || process.send) return false;
  return /["']node:test["']/.test(readFileSync(script, "utf8"));
}

/** Node reads its reporters before any hook runs, so it has to start again. */
function runNodeTests() {
  const usual = Number.parseInt(process.versions.node, 10) >= 23 ? "spec" : "tap";
  const added = [
    ...(countFlags(/^--test-reporter(=|$)/) === 0 ? [`--test-reporter=${usual}`] : []),
    ...(countFlags(/^--test-reporter-destination/) === 0 ? ["--test-reporter-destination=stdout"] : []),
    `--test-reporter=${join(__dirname, "node-reporter.cjs")}`,
    `--test-reporter-destination=${startReport(`node.${process.pid}.jsonl`)}`,
  ];
  const words = [...process.execArgv, ...added, ...process.argv.slice(1)];
  const { status } = require("node:child_process").spawnSync(process.execPath, words, { stdio: "inherit" });
  process.exit(status === null ? 1 : status);
}

const OWN_OUTPUT = /^(--(json|outputFile|version|help|listTests|showConfig|clearCache)\b|list$|bench$)/;

if (require("node:worker_threads").isMainThread && !process.env.TANGLE_IN_TEST_RUNNER) {
  const mayReport = !args.some((arg) => OWN_OUTPUT.test(arg));
  if (mayReport && /\/(jest(\.js)?|react-scripts\/scripts\/test\.js)$/.test(script)) {
    addArguments("--json", `--outputFile=${startReport(`jest.${process.pid}.json`)}`);
  } else if (mayReport && /\/vitest(\.mjs)?$/.test(script)) {
    const usual = args.some((arg) => arg.startsWith("--reporter")) ? [] : ["--reporter=default"];
    addArguments(...usual, "--reporter=json", `--outputFile.json=${startReport(`vitest.${process.pid}.json`)}`);
  } else if (usesNodeTest()) runNodeTests();
}
