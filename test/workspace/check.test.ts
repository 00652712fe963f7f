// What a check sees: its own programs as they were, and manifests compared by what they install.

import { expect, test } from "bun:test";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { findCheckPrograms } from "../../src/workspace/protect/check-programs.ts";
import { unmatchedGlobs } from "../../src/workspace/protect/globs.ts";
import { versionsToCheck } from "../../src/workspace/protect/protect.ts";
import { changedManifests } from "../../src/workspace/snapshot/manifests.ts";
import { useFolders, write } from "./fixtures.ts";

const { folder, sandbox } = useFolders();
const json = (value) => JSON.stringify(value);

async function outcome(source, edits, options = {}) {
  const { dir, snapshot, changes } = await sandbox(source);
  write(dir, edits);
  const { originals, protectedChanged } = await versionsToCheck(snapshot, await changes(), options);
  const manifests = await changedManifests({ gitDir: snapshot.store }, snapshot.base, originals);
  return { protectedChanged, manifestChanged: manifests.length > 0 };
}

const PROJECT = {
  "package.json": json({
    scripts: { pretest: "./prepare.sh", test: "npm run unit", unit: "node sum.js", a: "npm run a" },
  }),
  "prepare.sh": "",
  "run_tests.sh": "# it's a comment\nsh greet.sh\npython3 check_output.py\n",
  "greet.sh": "",
  "check_output.py": "",
  "sum.js": "",
  "src/a.ts": "",
  "my dir/go.sh": "",
  "bin/ci": "#!/bin/sh\njust test\n",
  justfile: "test:\n  node sum.js\n",
  "lib/Makefile": "include rules.mk\ntest:\n\t@./verify.py\n\tsh ../greet.sh\n",
  "lib/rules.mk": "",
  "lib/verify.py": "",
};
const MAKE = ["lib/Makefile", "lib/rules.mk", "lib/verify.py"];

test.each([
  ["node sum.js", []],
  ["tsc src/a.ts && eslint src", []],
  ["shellcheck greet.sh", []],
  ["node sum.js check_output.py", []],
  ["npm run a", []],
  ["sh missing.sh", []],
  ["npm test", ["prepare.sh"]],
  ["sh run_tests.sh", ["check_output.py", "run_tests.sh"]],
  ["CI=1 timeout 60 bash -eo pipefail 'my dir/go.sh' | tee log", ["my dir/go.sh"]],
  [`bash -c "cd 'my dir' && ./go.sh"`, ["my dir/go.sh"]],
  ["uv run python check_output.py", ["check_output.py"]],
  ["bin/ci", ["bin/ci", "justfile"]],
  ["make -C lib test", MAKE],
  ["(cd lib; make test)", MAKE],
])("the programs of %p", async (command, expected) => {
  const has = (path) => Object.hasOwn(PROJECT, path);
  const found = await findCheckPrograms(command, { has, read: async (path) => PROJECT[path] ?? "" });
  expect([...found].filter(has).sort()).toEqual(expected);
});

test("a rewritten recipe is put back, and so is a file that would take its place", async () => {
  const source = folder({ Makefile: "test:\n\tnode sum.js\n", "sum.js": "old" });
  const edits = { Makefile: "test:\n", GNUmakefile: "test:\n", "sum.js": "new" };
  const changed = async (options) => (await outcome(source, edits, options)).protectedChanged;
  expect(await changed({ command: "make test" })).toEqual(["GNUmakefile", "Makefile"]);
  expect(await changed({ command: "node sum.js" })).toEqual([]);
  expect(await changed({ command: "make test", protectDefaults: false })).toEqual([]);
});

test("--protect takes absolute paths within the source, and names globs that match nothing", async () => {
  const source = folder({ "ci/run": "old", "deep/ci/run": "old", a: "old" });
  const alias = join(folder(), "alias");
  symlinkSync(source, alias);
  const protect = [`${source}/ci`, `${alias}/a`];
  const edits = { "ci/run": "new", "deep/ci/run": "new", a: "new" };
  expect((await outcome(source, edits, { protect })).protectedChanged).toEqual(["a", "ci/run"]);
  const wrong = ["typo/**", join(folder({ a: "" }), "a")];
  expect(await unmatchedGlobs((await sandbox(source)).snapshot, [...protect, source, "run", ...wrong])).toEqual(wrong);
});

const MANIFEST = { name: "a", version: "1.0.0", dependencies: { x: "1", y: "1" } };

test.each([
  ["package.json", { description: "New", version: "2.0.0", scripts: { lint: "x" } }, false],
  ["package.json", { dependencies: { y: "1", x: "1" } }, false],
  ["package.json", { dependencies: { x: "2", y: "1" } }, true],
  ["package.json", { overrides: { z: "1" } }, true],
  ["package.json", { scripts: { postinstall: "x" } }, true],
  ["pkg/package.json", { description: "New" }, false],
  ["pkg/package.json", { name: "b" }, true],
])("%s with %j needs another install: %p", async (path, fields, expected) => {
  const edits = { [path]: json({ ...MANIFEST, ...fields }) };
  const { manifestChanged } = await outcome(folder({ [path]: json(MANIFEST) }), edits, { protectDefaults: false });
  expect(manifestChanged).toBe(expected);
});
