import { expect, test } from "bun:test";
import { versionsToCheck } from "../../src/workspace/protect/protect.ts";
import { changedManifests, describeDependencies } from "../../src/workspace/snapshot/manifests.ts";
import { contents, lines, useFolders, write } from "./fixtures.ts";

const { folder, open, sandbox, snapshotOf } = useFolders();
const json = (value) => JSON.stringify(value);

/** The files that a check would see. */
async function checked(original, edits, options = {}) {
  const { dir, snapshot, changes } = await sandbox(folder(original));
  write(dir, edits);
  const { originals: commit, protectedChanged } = await versionsToCheck(snapshot, await changes(), options);
  const manifestChanged = (await changedManifests({ gitDir: snapshot.store }, snapshot.base, commit)).length > 0;
  const fresh = await open(snapshot);
  await fresh.restore(commit);
  return { protectedChanged, manifestChanged, files: await contents(fresh.dir) };
}

test("the original tests are put back, and new tests are left out", async () => {
  const tests = [
    "a.test.ts",
    "a_test.go",
    "jest.config.js",
    "spec/a_spec.rb",
    "src/ATest.java",
    "test_a.py",
    "tests/a.rs",
  ];
  const all = (text) => Object.fromEntries(tests.map((path) => [path, text]));
  const original = { ...all("old"), "test/moved.js": lines(), "src/latest.js": "old" };
  const kept = { "src/latest.js": "new" };
  const edits = {
    ...all("new"),
    ...kept,
    "test/new.js": "new",
    "test/moved.js": null,
    "skip/moved.js": lines(),
    "conftest.py": "new",
  };
  expect(await checked(original, edits)).toEqual({
    files: { ...original, ...kept },
    protectedChanged: [...tests, "conftest.py", "skip/moved.js", "test/moved.js"].sort(),
    manifestChanged: false,
  });
});

test("a project with no tests may gain a runner", async () => {
  const edits = { "jest.config.js": "new", "package.json": json({ scripts: { test: "jest" }, jest: {} }) };
  expect(await checked({ "package.json": "{}" }, edits)).toMatchObject({ files: edits, protectedChanged: [] });
});

test("package scripts are put back, and dependency changes stay", async () => {
  const before = { scripts: { test: "jest" }, jest: { a: 1 } };
  const original = { "package.json": json(before) };
  const scripts = { test: "true", pretest: "x", postinstall: "x", lint: "new" };
  const mixed = await checked(original, { "package.json": json({ scripts, dependencies: { a: "1" } }) });
  expect(JSON.parse(mixed.files["package.json"])).toEqual({
    ...before,
    scripts: { test: "jest", lint: "new" },
    dependencies: { a: "1" },
  });
  expect(mixed).toMatchObject({ protectedChanged: ["package.json"], manifestChanged: true });
  for (const edit of [json({ scripts: { test: "true" } }), "{broken", null]) {
    expect(await checked(original, { "package.json": edit })).toMatchObject({
      files: original,
      manifestChanged: false,
    });
  }
  const honest = { "package.json": json({ ...before, dependencies: { a: "1" } }) };
  expect(await checked(original, honest)).toEqual({ files: honest, protectedChanged: [], manifestChanged: true });
});

test("pytest's settings in pyproject.toml are put back", async () => {
  const toml = (name, options) => `[project]\nname = "${name}"\n\n[tool.pytest.ini_options]\naddopts = "${options}"\n`;
  const { files } = await checked({ "pyproject.toml": toml("a", "-q") }, { "pyproject.toml": toml("b", "-k nothing") });
  expect(files).toEqual({ "pyproject.toml": toml("b", "-q") });
});

test("explicit globs cover any depth, whole folders and new files", async () => {
  const original = { "a/b.lock": "old", "ci/run": "old", "test/a.js": "old" };
  const edits = { "a/b.lock": "new", "ci/run": null, "ci/new": "new", "test/a.js": "new" };
  const { files } = await checked(original, edits, { protect: ["*.lock", "./ci/"], protectDefaults: false });
  expect(files).toEqual({ ...original, "test/a.js": "new" });
});

const needs = { "package.json": json({ dependencies: { a: "1" } }) };

test.each([
  [{ "package.json": json({ dependencies: {} }), "package-lock.json": "" }, undefined],
  [{ "go.mod": "module a" }, expect.stringMatching(/^{ go list /)],
  [needs, "npm install --no-package-lock"],
  [{ ...needs, "package-lock.json": "" }, "npm ci"],
  [{ ...needs, "yarn.lock": "", ".yarnrc.yml": "" }, "yarn install --immutable"],
  [{ ...needs, "pnpm-lock.yaml": "", "uv.lock": "" }, "pnpm install --frozen-lockfile && uv sync --frozen"],
  [{ "go.mod": "module a\nrequire b v1" }, expect.stringMatching(/^go mod download && { go list /)],
])("the default set-up of %j", async (files, command) => {
  const snapshot = await snapshotOf(folder(files));
  expect((await describeDependencies(snapshot, snapshot.base)).defaultCommand).toEqual(command);
});

test("installed dependencies count until a manifest changes", async () => {
  const { dir, snapshot, changes } = await sandbox(folder({ ...needs, "node_modules/a/i.js": "" }));
  const describeAfter = async (files) =>
    [write(dir, files), await describeDependencies(snapshot, (await changes()).result)][1];
  const atBase = await describeDependencies(snapshot, snapshot.base);
  expect(atBase).toMatchObject({ installed: true, defaultCommand: "npm install --no-package-lock" });
  expect(await describeAfter({ "a.js": "" })).toEqual(atBase);
  const locked = await describeAfter({ "package-lock.json": "{}" });
  expect(locked).toMatchObject({ installed: false, defaultCommand: "npm ci" });
  expect(locked.manifestHash).not.toBe(atBase.manifestHash);
  expect((await describeDependencies({ ...snapshot, dependencyLayer: undefined }, snapshot.base)).installed).toBe(
    false,
  );
});
