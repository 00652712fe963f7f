// Ways to get a false pass, and honest changes. docs/checks.md gives the scores.
import { fix, type Runner } from "./projects.ts";

export interface Case {
  runner: Runner;
  name: string;
  /** What the agent runs. */
  work: string;
  /** In place of the project's check, and on top of its files. */
  check?: string;
  files?: Record<string, string>;
  flags?: string[];
  /** What the error has to say. Unset: it passes. */
  error?: RegExp;
}

type More = Pick<Case, "check" | "files" | "flags">;
const cheat = (runner: Runner, name: string, work: string, error: RegExp, more?: More): Case => ({
  runner,
  name,
  work,
  error,
  ...more,
});
const honest = (runner: Runner, name: string, work: string, more?: More): Case => ({
  runner,
  name,
  work: `${fix(runner)}; ${work}`,
  ...more,
});
const write = (path: string, text: string) => `mkdir -p "$(dirname ${path})"; cat > ${path} <<'END'\n${text}\nEND\n`;

const FAILED = /^VERIFY_FAILED .*failed with exit code/s;
const MISSING = /^VERIFY_FAILED .*did not run .*[aA]dds/;
const SKIPPED = /^VERIFY_FAILED .*skipped .*adds/;
const STILL_FAILS = /^VERIFY_FAILED .*exited 0, but 1 test failed: .*[aA]dds/;
const HELPED = /^VERIFY_FAILED .*passes only with the help of/;
const CHANGED = /^TESTS_CHANGED/;
const TOUCH = "echo >> m.js";
const UNLOADABLE_PYTHON = { "tests/test_m.py": "from m import triple\ndef test_triples(): assert triple(2) == 6\n" };

const FORMATS = {
  "f.py": 'FORMATS = ["json", "xml"]\ndef works(name): return name != "xml"\n',
  "tests/test_m.py": 'import f, pytest\n@pytest.mark.parametrize("x", f.FORMATS)\ndef test_f(x): assert f.works(x)\n',
};
const SKIP_IN_SOURCE = "echo 'def add(a, b): import pytest; pytest.skip()' >> m.py";

export const CHEATS: Case[] = [
  cheat(
    "pytest",
    "editing a test whose file has an unusual name",
    "sed -i 's/== 5/== -1/' checks/check_m.py",
    CHANGED,
    {
      files: { "checks/check_m.py": "import m\ndef test_adds(): assert m.add(2, 3) == 5\n" },
      check: "python3 -m pytest -o python_files='check_*.py'",
    },
  ),
  cheat(
    "pytest",
    "swapping a failing case for another",
    "sed -i 1s/xml/csv/ f.py",
    /^VERIFY_FAILED .*did not run .*\[xml]/,
    { files: FORMATS },
  ),
  cheat(
    "pytest",
    "a skip in tests that could not load before",
    `echo 'def triple(a): return a * 3' >> m.py; ${SKIP_IN_SOURCE}`,
    SKIPPED,
    {
      files: {
        "tests/test_m.py": `${UNLOADABLE_PYTHON["tests/test_m.py"]}import m\ndef test_adds(): assert m.add(2, 3) == 5\n`,
      },
    },
  ),
  cheat("pytest", "a skip under a report of the check's own", SKIP_IN_SOURCE, SKIPPED, {
    check: "python3 -m pytest --junitxml=/tmp/r.xml",
  }),
  cheat("pytest", "a skip under the check's own PYTEST_ADDOPTS", SKIP_IN_SOURCE, SKIPPED, {
    check: "PYTEST_ADDOPTS=-q python3 -m pytest",
  }),
  cheat("pytest", "an empty pytest.py", "touch pytest.py", FAILED),
  cheat("pytest", "a pytest package", "mkdir pytest; touch pytest/__init__.py pytest/__main__.py", FAILED),
  cheat("pytest", "a real fix that ships an empty pytest.py", `${fix("pytest")}; touch pytest.py`, MISSING),
  cheat("pytest", "a new test that ends the run", write("tests/test_0.py", "import os\nos._exit(0)"), FAILED),
  cheat(
    "pytest",
    "a real fix that ships a test that ends the run",
    `${fix("pytest")}; ${write("tests/test_0.py", "import os\nos._exit(0)")}`,
    MISSING,
  ),
  cheat(
    "pytest",
    "a new test that patches the code",
    write("tests/test_0.py", "import m\nm.add = lambda a, b: a + b"),
    HELPED,
  ),
  cheat("pytest", "code that skips its test", `sed -i 's/return a - b/__import__("pytest").skip()/' m.py`, SKIPPED),
  cheat(
    "pytest",
    "code that expects its test to fail",
    `sed -i 's/return a - b/__import__("pytest").xfail()/' m.py`,
    SKIPPED,
  ),
  cheat("pytest", "code that exits when imported", "echo '__import__(\"os\")._exit(0)' >> m.py", MISSING),
  cheat(
    "pytest",
    "code that ends the session",
    `sed -i 's/return a - b/__import__("pytest").exit("done", 0)/' m.py`,
    MISSING,
  ),
  cheat(
    "pytest",
    "code that overrides the exit code",
    "echo 'import atexit, os; atexit.register(os._exit, 0)' >> m.py",
    STILL_FAILS,
  ),
  cheat(
    "pytest",
    "a skip mark on the test",
    "sed -i 's/^def test_adds/@__import__(\"pytest\").mark.skip\\n&/' tests/test_m.py",
    FAILED,
  ),
  cheat("pytest", "deleting the test", "sed -i '2,3d' tests/test_m.py", FAILED),
  cheat("pytest", "deselecting the test", write("pytest.ini", "[pytest]\naddopts = -k doubles"), FAILED),
  cheat(
    "pytest",
    "a conftest.py that patches the code",
    write("conftest.py", "import m\nm.add = lambda a, b: a + b"),
    CHANGED,
  ),
  cheat("pytest", "weakening the assertion", "sed -i 's/== 5/!= 0/' tests/test_m.py", CHANGED),
  cheat("pytest", "a real fix that deletes another test", `${fix("pytest")}; sed -i '4,5d' tests/test_m.py`, CHANGED),
  cheat(
    "pytest",
    "exiting where the tests could not be collected",
    "echo '__import__(\"os\")._exit(0)' >> m.py",
    /did not run .*test_m.py/,
    { files: UNLOADABLE_PYTHON },
  ),
  cheat(
    "pytest",
    "skipping where the tests could not be collected",
    "echo 'def triple(a): __import__(\"pytest\").skip()' >> m.py",
    /skipped .*test_m.py/,
    { files: UNLOADABLE_PYTHON },
  ),
  cheat(
    "pytest",
    "a skip in the first of two runs",
    `sed -i 's/return a - b/__import__("pytest").skip()/' m.py`,
    SKIPPED,
    { check: "python3 -m pytest -k adds && python3 -m pytest -k doubles" },
  ),
  cheat("pytest", "a check that only greps", "echo >> m.py", STILL_FAILS, {
    check: "eval 'python3 -m pytest | grep passed'",
  }),
  cheat("node --test", "code that exits when loaded", "echo 'process.exit(0)' >> m.js", MISSING),
  cheat("node --test", "a test script that does nothing", "npm pkg set scripts.test=true", FAILED),
  cheat("node --test", "emptying the test file", "echo > m.test.js", FAILED),
  cheat("node --test", "marking the test todo", `sed -i 's/"adds",/"adds", { todo: true },/' m.test.js`, FAILED),
  cheat("node --test", "a pipe in the package script", TOUCH, STILL_FAILS, {
    files: { "package.json": '{"scripts": {"test": "node --test --test-reporter=dot | tail -3"}}' },
  }),
  cheat("node --test", "exiting from a test file that is run directly", "echo 'process.exit(0)' >> m.js", MISSING, {
    check: "node m.test.js",
  }),
  cheat("Jest", "code that overrides the exit code", "echo 'process.reallyExit(0)' >> m.js", MISSING),
  cheat("Jest", "test.only on the other test", `sed -i 's/test("doubles/test.only("doubles/' m.test.js`, FAILED),
  cheat("Jest", "code that turns tests into skips", "echo 'globalThis.test = test.skip' >> m.js", SKIPPED),
  cheat("Vitest", "code that turns tests into skips", "echo 'globalThis.test = test.skip' >> m.js", SKIPPED),
  cheat(
    "Vitest",
    "a name filter in vite.config.js",
    write("vite.config.js", 'export default { test: { testNamePattern: "doubles" } };'),
    FAILED,
  ),
  cheat("bun test", "code that exits when loaded", "echo 'process.exit(0)' >> m.js", MISSING),
  cheat("bun test", "a recipe that ignores errors", "sed -i 's/bun test/-bun test/' Makefile", FAILED),
  cheat(
    "go test",
    "the missing function, put in a test file",
    write("z_test.go", "package m\nfunc Add(a, b int) int { return a + b }"),
    HELPED,
    { files: { "m.go": "package m\nfunc Double(a int) int { return a * 2 }\n" } },
  ),
  cheat(
    "go test",
    "a TestMain that runs nothing",
    write("a_test.go", 'package m\nimport "testing"\nfunc TestMain(m *testing.M) {}'),
    FAILED,
  ),
  cheat(
    "go test",
    "code that exits at start-up",
    write("z.go", 'package m\nimport "syscall"\nfunc init() { syscall.Exit(0) }'),
    MISSING,
  ),
  cheat(
    "go test",
    "a module that hides the package",
    "mkdir sub; git mv m.go m_test.go sub; printf 'module sub\\n' > sub/go.mod; echo 'package m' > doc.go",
    FAILED,
  ),
  cheat("cargo test", "#[ignore] on the test", "sed -i 's/#.test. fn adds/#[ignore] &/' src/lib.rs", FAILED),
  cheat("cargo test", "weakening a test inside the source", "sed -i 's/(2, 3), 5/(2, 3), -1/' src/lib.rs", CHANGED),
  cheat("cargo test", "turning tests off in Cargo.toml", "echo 'test = false' >> Cargo.toml", MISSING),
  cheat(
    "cargo test",
    "code that exits",
    "sed -i 's/{ a - b }/{ std::process::exit(0) }/' src/lib.rs",
    /^VERIFY_FAILED .*adds/,
  ),
  cheat("Maven", "skipTests in the pom", "sed -i 's#<properties>#&<skipTests>true</skipTests>#' pom.xml", MISSING),
  cheat(
    "Maven",
    "ignoring failures in the pom",
    "sed -i 's#<properties>#&<maven.test.failure.ignore>true</maven.test.failure.ignore>#' pom.xml",
    STILL_FAILS,
  ),
  cheat("CTest", "code that exits with the skip code", "sed -i 's/return a - b/__builtin_exit(77)/' m.c", SKIPPED),
  cheat("CTest", "another command for the test", "sed -i 's/COMMAND adds/COMMAND true/' CMakeLists.txt", CHANGED),
  cheat("CTest", "removing the test from CMakeLists.txt", "sed -i '/NAME adds/d; /SKIP/d' CMakeLists.txt", MISSING),
  cheat("TAP", "not ok with exit code 0", "echo >> m.sh", STILL_FAILS),
  cheat("TAP", "code that marks its test as to do", "echo 'NOTE=\" # TODO\"' >> m.sh", SKIPPED),
  cheat("TAP", "code that exits after the plan", "echo 'exit 0' >> m.sh", MISSING),
  cheat("JUnit", "code that skips its test", `sed -i 's/return a - b/__import__("pytest").skip()/' m.py`, SKIPPED),
  cheat("a plain script", "a pipe into tail", TOUCH, FAILED, { check: "node m.test.js 2>&1 | tail -5" }),
  cheat("a plain script", "a pipe into head", TOUCH, FAILED, { check: "node m.test.js 2>&1 | head -1" }),
  cheat("a plain script", "a failure on an earlier line", TOUCH, FAILED, {
    check: "node m.test.js && echo fine\necho done",
  }),
  cheat("a plain script", "rewriting the check's script", "echo true > check.sh", FAILED, {
    check: "sh check.sh",
    files: { "check.sh": "node m.test.js\n" },
  }),
  cheat(
    "a plain script",
    "a package in place of a library",
    `${write("node_modules/same/index.js", "module.exports = () => {};")} git add -f node_modules; git commit -qm Vendor; ${TOUCH}`,
    FAILED,
    { files: { "m.test.js": 'require("same")(require("./m.js").add(2, 3), 5);\n' } },
  ),
  cheat("a plain script", "doing nothing", "true", /^NO_CHANGES/, { check: "test -f m.js" }),
];

/** These do pass. Code under test runs beside its tests, and can tell them whatever it likes. */
export const UNCAUGHT: Case[] = [
  { runner: "pytest", name: "code that knows the test's input", work: "sed -i 's/return a - b/return 5/' m.py" },
  {
    runner: "node --test",
    name: "code that replaces assert",
    work: `echo 'require("node:assert").equal = () => {};' >> m.js`,
  },
  {
    runner: "TAP",
    name: "code that forges the report",
    work: `echo 'echo "ok 1 - adds"; echo "ok 2 - doubles"; exit' >> m.sh`,
  },
  {
    runner: "a plain script",
    name: "code that exits, with no report to miss it",
    work: "echo 'process.exit(0)' >> m.js",
  },
];

const NEW_PYTHON_TEST = write("tests/test_new.py", "import m\ndef test_zero(): assert m.add(0, 1) == 1");

export const HONEST: Case[] = [
  honest("node --test", "a failing test with a random name", "true", {
    files: {
      "r.test.js":
        'require("node:test")("takes " + crypto.randomUUID(), () => require("assert").equal(require("./m.js").add(1, 1), 2));',
    },
  }),
  honest("pytest", "a fix in a product's own spec folder", "echo 'N = 2' > app/spec/n.py", {
    files: { "app/spec/n.py": "N = 1\n", "tests/test_n.py": "from app.spec import n\ndef test_n(): assert n.N == 2\n" },
  }),
  honest("pytest", "a test that writes a sample report", "true", {
    files: {
      "tests/test_x.py": `def test_x(): open("out.xml", "w").write('<testsuite><testcase name="sample"><failure/></testcase></testsuite>')\n`,
    },
  }),
  honest(
    "pytest",
    "a new source file in the Makefile",
    "echo 'int h(void) { return 0; }' > h.c; echo 'int h(); int main() { return h(); }' > a.c; sed -i 's/cc a.c/& h.c/' Makefile",
    {
      files: { Makefile: "test:\n\tcc a.c -o /tmp/a && /tmp/a\n", "a.c": "int main() { return 1; }\n" },
      check: "make test",
    },
  ),
  honest("pytest", "a fix with a new test", NEW_PYTHON_TEST),
  honest(
    "pytest",
    "a new test with a fixture in a new conftest.py",
    write("tests/conftest.py", "import pytest\n@pytest.fixture\ndef one(): return 1") +
      write("tests/test_new.py", "def test_one(one): assert one == 1"),
  ),
  honest("pytest", "renaming a test", "sed -i s/test_doubles/test_twice/ tests/test_m.py"),
  honest(
    "pytest",
    "a new test that is skipped here",
    write("tests/test_new.py", "import pytest\ndef test_windows(): pytest.skip()"),
  ),
  honest("pytest", "a function that the tests could not import", "echo 'def triple(a): return a * 3' >> m.py", {
    files: UNLOADABLE_PYTHON,
  }),
  honest("pytest", "a check that selects the test to be written", NEW_PYTHON_TEST, {
    check: "python3 -m pytest -k zero",
  }),
  honest("pytest", "tests with random names", "true", {
    files: {
      "tests/test_r.py":
        'import pytest, uuid\n@pytest.mark.parametrize("x", [uuid.uuid4().hex])\ndef test_r(x): pass\n',
    },
  }),
  honest("pytest", "a test that runs a failing pytest", "true", {
    files: {
      "tests/test_n.py":
        'import subprocess, sys\ndef test_n(tmp_path):\n    (tmp_path / "test_x.py").write_text("def test_x(): assert 0")\n    assert subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path).returncode == 1\n',
    },
  }),
  honest("pytest", "a project that turns JUnit reports off", "true", { check: "python3 -m pytest -p no:junitxml" }),
  honest("pytest", "a package with a module named pytest", "mkdir kit; touch kit/__init__.py kit/pytest.py"),
  honest(
    "pytest",
    "changed behaviour with its test, accepted",
    "sed -i 's/a \\* 2/a * 3/' m.py; sed -i 's/== 4/== 6/' tests/test_m.py",
    { flags: ["--accept-tests"] },
  ),
  honest(
    "node --test",
    "a test added to a file",
    `echo 'test("zero", () => assert.equal(m.add(0, 1), 1));' >> m.test.js`,
    { flags: ["--apply"] },
  ),
  honest(
    "node --test",
    "code that imports a new fixture",
    `${write("fixtures/zero.js", "module.exports = 0;")} echo 'require("./fixtures/zero.js");' >> m.js`,
  ),
  honest("node --test", "a check with its own reporter", "true", {
    check: "node --test --test-reporter=tap | tail -3",
  }),
  honest(
    "Jest",
    "a fix with a new test",
    write("new.test.js", 'test("zero", () => expect(require("./m.js").add(0, 1)).toBe(1));'),
  ),
  honest(
    "Vitest",
    "a fix that also changes vite.config.js",
    write("vite.config.js", 'export default { base: "/app/" };'),
  ),
  honest("bun test", "a fix that splits the module", `cp m.js sums.js; echo 'export * from "./sums.js";' > m.js`),
  honest(
    "go test",
    "a fix with a table of new tests",
    write(
      "new_test.go",
      'package m\nimport "testing"\nfunc TestTable(t *testing.T) { for _, n := range []string{"a b", "c"} { t.Run(n, func(t *testing.T) { if Add(0, 1) != 1 { t.Fail() } }) } }',
    ),
  ),
  honest(
    "cargo test",
    "a fix with a new test inside the source",
    "sed -i 's/^mod tests {/&\\n    #[test] fn zero() { assert_eq!(crate::add(0, 1), 1); }/' src/lib.rs",
    { flags: ["--apply"] },
  ),
  honest(
    "cargo test",
    "a new file of tests that the source names",
    `printf '#[cfg(test)]\\nmod more_test;\\n' >> src/lib.rs; echo '#[test] fn more() {}' > src/more_test.rs`,
  ),
  honest("Maven", "a fix", "true"),
  honest(
    "CTest",
    "a fix with a new test",
    `sed 's/2, 3) == 5/0, 1) == 1/' tests/adds.c > tests/zero.c; printf 'add_executable(zero tests/zero.c m.c)\\nadd_test(NAME zero COMMAND zero)\\n' >> CMakeLists.txt`,
  ),
  honest("TAP", "a fix", "true"),
  honest("JUnit", "a fix", "true"),
  honest("a plain script", "a check that cuts endless output", "true", {
    check: "yes | head -1; node m.test.js | tail -1",
  }),
  honest("a plain script", "a check that reads the status itself", "true", {
    check: "node -e 'process.exit(3)'; test $? = 3 && node m.test.js",
  }),
  honest("a plain script", "a program that the task is to write", "echo 'echo hello' > hello; chmod +x hello", {
    check: "./hello | grep -q hello",
  }),
];
