// Has the test runners of one check write reports, whatever script starts them, and reads those afterwards.
import { closeSync, mkdirSync, mkdtempSync, openSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { shellQuote } from "../../base/shell.ts";
import type { Layout, RequestOf } from "../../channel/protocol.ts";
import type { Stream } from "../../channel/stream.ts";
import type { Reporters } from "../../channel/test-results.ts";
import { readTests } from "./read.ts";
import GO_TEST from "./reporters/go-test.sh" with { type: "text" };
import NODE_HOOK from "./reporters/node-hook.cjs" with { type: "text" };
import NODE_REPORTER from "./reporters/node-reporter.cjs" with { type: "text" };
import SHIM from "./reporters/shim.sh" with { type: "text" };

const SHIMMED = ["node", "bun", "go", "cargo"];

function placeReporters(folder: string, path: string | undefined): void {
  for (const name of ["bin", "reports"]) mkdirSync(join(folder, name));
  writeFileSync(join(folder, "node-hook.cjs"), NODE_HOOK);
  writeFileSync(join(folder, "node-reporter.cjs"), NODE_REPORTER);
  writeFileSync(join(folder, "bin/tangle-go-test"), GO_TEST, { mode: 0o755 });
  // A check may ask whether a program is installed, so only those that are get a shim.
  for (const name of SHIMMED.filter((name) => Bun.which(name, { PATH: path })))
    writeFileSync(join(folder, "bin", name), SHIM, { mode: 0o755 });
}

/** pytest overwrites its report, and a check may run it several times, so it is given a FIFO. */
function collectPytestReports(folder: string): { options: string; finish(): Promise<unknown> } {
  // pytest expands this variable in the path. It is set only inside a test, so a pytest that a test starts goes elsewhere.
  const fifo = join(folder, "$PYTEST_CURRENT_TEST.xml");
  Bun.spawnSync(["mkfifo", fifo]);
  // While this is open, the reader does not take one report's end for the end of all.
  const writer = openSync(fifo, "r+");
  const reader = openSync(fifo, "r");
  const { exited } = Bun.spawn(["cat"], { stdio: [reader, Bun.file(join(folder, "reports/pytest.xml")), "ignore"] });
  closeSync(reader);
  return {
    // The older family names each test's file, and takes `record_property` without a warning.
    options: `${shellQuote(`--junitxml=${fifo}`)} -o junit_family=xunit1`,
    finish() {
      closeSync(writer);
      return exited;
    },
  };
}

export async function watchTests({ env }: RequestOf<"watch-tests">, stream: Stream, layout: Layout): Promise<void> {
  mkdirSync(join(layout.home, ".tangle"), { recursive: true });
  const folder = mkdtempSync(join(layout.home, ".tangle/reporters-"));
  placeReporters(folder, env.PATH);
  // An image too bare to have these has no pytest either.
  const pytest = Bun.which("mkfifo") && Bun.which("cat") ? collectPytestReports(folder) : undefined;
  const outputFile = join(folder, "output.txt");
  const output = openSync(outputFile, "a");
  const sinceMs = statSync(outputFile).mtimeMs;
  try {
    const variables = {
      PATH: `${join(folder, "bin")}:${env.PATH}`,
      NODE_OPTIONS: `--require ${JSON.stringify(join(folder, "node-hook.cjs"))} ${env.NODE_OPTIONS ?? ""}`.trim(),
      PYTEST_ADDOPTS: `${pytest?.options ?? ""} ${env.PYTEST_ADDOPTS ?? ""}`.trim(),
    };
    await stream.send({ outputFile, env: variables } satisfies Reporters);
    for await (const bytes of stream.bytes()) writeFileSync(output, bytes);
  } finally {
    closeSync(output);
    await pytest?.finish();
  }
  const workspace = realpathSync(layout.workspace);
  const tests = readTests({
    workspace,
    cwd: join(workspace, relative(layout.workspace, layout.cwd ?? layout.workspace)),
    reports: join(folder, "reports"),
    outputFile,
    sinceMs,
  });
  await stream.writeJson(tests);
}
