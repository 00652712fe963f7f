import { expect, test } from "bun:test";
import { ROOT } from "../support/world.ts";
import { LINTERS_BIN } from "./support/paths.ts";

test.each([
  ["shellcheck", ["--shell=sh", "install.sh"]],
  ["shellcheck", ["action/run.sh"]],
  ["actionlint", [".github/workflows/release.yml"]],
  // It checks `action.yml` too, and the inputs that the workflow gives it.
  ["actionlint", ["test/forge/fixtures/workflow.yml"]],
])("%s finds nothing in %j", (linter, args) => {
  // actionlint hands each step's script to the shellcheck on its PATH.
  const { exitCode, stdout, stderr } = Bun.spawnSync([linter, ...args], { cwd: ROOT, env: { PATH: LINTERS_BIN } });
  expect([`${stdout}${stderr}`, exitCode]).toEqual(["", 0]);
});
