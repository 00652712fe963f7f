// Tasks that come from a project's history, and from other tools' files.
import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, type World } from "../support/world.ts";

const PROVERS = ["--backend", "oracle", "--backend", "none"];
const statuses = ({ results }) => results.map(({ taskId, backendId, status }) => `${taskId} ${backendId} ${status}`);

async function commit(world: World, repo: string, message: string, files: Record<string, string>, script = "true") {
  world.write(repo.slice(world.home.length + 1), files);
  return (await world.sh(`${script}; git add -A; git commit -qm '${message}'; git rev-parse HEAD`, repo)).trim();
}

const nodeTest = (name: string, claim: string) =>
  `require("node:test")("${name}", () => require("node:assert")(${claim.replaceAll("m.", 'require("../m.js").')}));\n`;

test("--history keeps the commits whose tests show their change, and the agent sees nothing later", async () => {
  await using world = createWorld();
  const repo = await world.repo({
    "m.js": 'exports.old = require("installed");\n',
    "package.json": '{"dependencies": {"installed": "1"}}',
    ".gitignore": "node_modules\n",
    "node_modules/.cache/built": "Drop old",
    "node_modules/installed/index.js": "module.exports = 1;",
    "test/old.test.js": nodeTest("old", "m.old") + nodeTest("needs the internet", "false"),
  });
  const add = await commit(
    world,
    repo,
    "Add add",
    { "test/add.test.js": nodeTest("adds", "m.add(1, 2) === 3") },
    "echo 'exports.add = (a, b) => a + b;' >> m.js",
  );
  await commit(world, repo, "Write docs", { "README.md": "Docs\n" });
  await commit(world, repo, "Tidy", { "test/more.test.js": nodeTest("more", "m.old") }, "echo '// Tidy' >> m.js");
  const drop = await commit(
    world,
    repo,
    "Drop old",
    { "test/walrus.test.js": nodeTest("has no old", "!m.old") },
    "sed -i 1d m.js; git rm -q test/old.test.js test/more.test.js; printf '// caf\\351\\n' >> m.js",
  );
  const [older, newer] = [add, drop].map((id) => id.slice(0, 12));
  const look =
    "git cat-file --batch-all-objects --batch | cat - test/* $(find node_modules -type f) | grep -ac 'walrus\\|Drop old'; git log -1 --format=%s";
  world.model.setScript((turn) => {
    const work = turn.prompt.includes("Add add")
      ? "echo 'exports.add = (a, b) => b + a;' >> m.js"
      : "echo 'process.exit(0)' >> m.js";
    return shellThenSay([`${look}; ${work}`], ({ toolResults }) => toolResults.join())(turn);
  });
  const run = (...flags: string[]) =>
    world.tangle(["batch", "run", "--verify", "node --test", ...flags, "--json"], { cwd: repo });

  const first = await run("--history", "5", ...PROVERS, "--backend", "a=pi", "--save-tasks", "../tasks.yaml");
  expect(statuses(first.json), first.stderr).toEqual([
    ...[`${newer} oracle passed`, `${newer} none failed`, `${newer} a failed`],
    ...[`${older} oracle passed`, `${older} none failed`, `${older} a passed`],
  ]);
  expect(first.stderr).toMatch(
    /2 tasks from history. 3 commits passed over.*1 +the fix makes no test pass.*1 +it adds or edits no test/s,
  );
  expect(first.stderr).toContain("fewer than the 5");
  expect(first.json.results[2].response.trim()).toBe("0\nTidy");
  expect(first.json.results[4].error).toContain("did not pass 1 of 2 required tests: test/add.test.js > adds");
  expect(world.model.requests.map(({ raw }) => raw).join()).not.toMatch(/has no old|walrus\.test|add\.test/);
  expect((await world.ok(["batch", "diff", first.json.batchId, older, "a"])).stdout).toContain(
    "+exports.add = (a, b) => b + a",
  );
  expect(await world.sh("git status --short", repo)).toBe("");

  const saved = parse(readFileSync(join(world.home, "tasks.yaml"), "utf8"));
  expect(saved[1]).toMatchObject({ message: "Add add", failToPass: ["test/add.test.js > adds"], onlyNamedTests: true });
  expect((await run("--history", "1", ...PROVERS, "--save-tasks", "../tasks.yaml")).json.error.code).toBe("CONFLICT");
  expect((await run("--tasks", "../tasks.yaml", "--from", ".", "--backend", "oracle")).json.totalSuccess).toBe(2);
  const again = await run("--history", "1", "--backend", "a=pi", "--retries", "1");
  expect(again.stderr).not.toContain("trying it");
  expect(again.json.error.cause).toContain("would show the agent its hidden tests");
  const slip = await world.tangle(["batch", "run", "--history", "1", "--verify", "nodd --test", ...PROVERS, "--json"], {
    cwd: repo,
  });
  expect(slip.json.error.cause).toMatch(/its check cannot start.*nodd is missing/s);

  world.write("repo-1", { "own.jsonl": JSON.stringify({ ...saved[0], ref: undefined }) });
  const own = (...flags: string[]) => run("--tasks", "own.jsonl", "--from", ".", ...PROVERS, "--dry-run", ...flags);
  expect((await own()).json.error.message).toContain("the agent would get it");
  await world.sh("echo own.jsonl >> .gitignore", repo);
  expect((await own()).json.executions).toBe(2);
  expect((await own("--predictions", "./own.jsonl")).json.error.message).toContain("would be overwritten");
}, 120_000);

test("SWE-bench rows are graded test by test, and a bad row is named with its line before anything runs", async () => {
  await using world = createWorld();
  const repo = await world.repo({
    "m.py": "def half(n): return n // 2\n",
    "tests/test_other.py": "def test_untouched(): pass\n",
    "tests/test_m.py": `import m, pytest\ndef test_even(): assert m.half(4) == 2\ndef test_always_fails(): assert 0\n@pytest.mark.xfail\ndef test_known(): assert 0\n`,
  });
  const base_commit = (await world.sh("git rev-parse HEAD", repo)).trim();
  const patchOf = (script: string) => world.sh(`${script}; git diff; git checkout -q .`, repo);
  const added = `class TestOdd:\n    @pytest.mark.parametrize("n", ["1 "])\n    def test_odd(self, n): assert m.half(int(n)) == 0.5\n`;
  const row = {
    ...{
      instance_id: "o__n-1",
      repo: "o/n",
      base_commit,
      problem_statement: "Keep the fraction",
      hints_text: "",
      version: "1",
    },
    patch: await patchOf("sed -i 's,//,/,' m.py"),
    test_patch: await patchOf(`printf '%s' '${added}' >> tests/test_m.py`),
    FAIL_TO_PASS: '["tests/test_m.py::TestOdd::test_odd[1"]',
    PASS_TO_PASS: ["tests/test_m.py::test_even", "tests/test_m.py::test_known", "tests/test_other.py::test_untouched"],
  };
  const breaking = { ...row, instance_id: "o__n-2", patch: await patchOf("sed -i 's,n // 2,0.5,' m.py") };
  await commit(world, repo, "Later", { "m.py": "raise SystemExit\n" });
  const lines = (...rows: object[]) => rows.map((one) => `${JSON.stringify(one)}\r\n`).join("");
  const run = (stdin: string, ...flags: string[]) =>
    world.tangle(["batch", "run", "--tasks", "-", "--verify", "python3 -m pytest {tests}", ...flags, "--json"], {
      stdin,
    });

  await world.sh(`git config --global url.${repo}.insteadOf https://github.com/o/n`);
  const graded = await run(`\ufeff${lines(row, breaking)}`, ...PROVERS);
  expect(statuses(graded.json), graded.stderr).toEqual([
    "o__n-1 oracle passed",
    "o__n-1 none failed",
    "o__n-2 oracle failed",
    "o__n-2 none failed",
  ]);
  expect(graded.json.results[2].error).toEndWith("did not pass 1 of 4 required tests: tests/test_m.py::test_even");

  const cell = (value: unknown) =>
    `"${(typeof value === "string" ? value : JSON.stringify(value)).replaceAll('"', '""')}"`;
  const csv = `${Object.keys(row)}\n${Object.values(row).map(cell)}\n`;
  expect((await run(csv, "--from", repo, "--backend", "oracle")).json.totalSuccess).toBe(1);
  const misnamed = {
    ...row,
    FAIL_TO_PASS: ["other"],
    PASS_TO_PASS: [],
    patch: await patchOf("git checkout -q HEAD~1; sed -i 's,//,/,' m.py"),
  };
  const unread = await world.tangle(
    ["batch", "run", "--tasks", "-", "--verify", "true", "--backend", "oracle", "--json"],
    { stdin: lines(misnamed) },
  );
  expect(unread.json.results[0]).toMatchObject({
    status: "errored",
    error: expect.stringContaining("none of the tests"),
  });

  const refusal = async (text: string) => (await run(text, "--from", repo, ...PROVERS)).json.error.cause;
  expect(await refusal(lines(row, { ...breaking, test_patch: undefined }))).toMatch(/^line 2: test_patch/);
  const unknown = { ...breaking, base_commit: "0".repeat(40) };
  expect(await refusal(lines(row, unknown))).toBe(`line 2: ${repo} has no commit ${"0".repeat(40)}`);
  expect(await refusal(JSON.stringify([row, unknown], null, 2))).toStartWith("tasks[1], line 18:");
  expect(await refusal(lines({ ...row, patch: "" }))).toContain("no solution for the oracle");
  expect(await refusal(lines({ id: "a", message: "Go", from: "/", ref: "HEAD" }))).toContain("from");
  expect((await world.ok(["batch", "list", "--json"])).json).toHaveLength(3);
}, 120_000);

test("an older commit with nothing to install from gets today's Python environment", async () => {
  await using world = createWorld();
  const repo = await world.repo({ "m.py": "", "pyproject.toml": "# One\n", ".gitignore": ".venv\n__pycache__\n" });
  await world.sh("python3 -m venv --without-pip .venv; cd .venv/lib/*/site-packages; touch installed.py", repo);
  const change = { "m.py": "x = 1\n", "test_m.py": "import installed\nfrom m import x\n", "pyproject.toml": "# Two\n" };
  await commit(world, repo, "Add x", change);
  const check = ".venv/bin/python test_m.py";
  const { json } = await world.tangle(["batch", "run", "--history", "1", "--verify", check, ...PROVERS, "--json"], {
    cwd: repo,
  });
  expect(json.results.map(({ status }) => status)).toEqual(["passed", "failed"]);
  expect(
    (await world.ok(["graph", "dataset", "cases", "--from", repo, "--test", check, "--json"])).json.cases,
  ).toHaveLength(1);
});

test("what `gh issue list --json` prints is a list of tasks", async () => {
  await using world = createWorld();
  world.model.setScript(() => ({ text: "Done." }));
  const run = (issues: object[]) =>
    world.tangle(["batch", "run", "--tasks", "-", "--backend", "a=pi", "--json"], { stdin: JSON.stringify(issues) });
  const issue = {
    number: 7,
    title: "Crash",
    body: "On start<!-- unseen -->",
    labels: [],
    comments: [{ author: null, body: "Here too" }],
  };
  expect(statuses((await run([issue])).json)).toEqual(["issue-7 a passed"]);
  expect(world.model.requests[0].raw).toMatch(/Resolve issue 7: Crash.*> On start\\n.*> Here too/);
  expect((await run([{ number: 7, title: "Crash" }])).json.error.cause).toContain("--json number,title,body");
});
