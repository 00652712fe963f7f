// Set-up, the check and what a diff leaves out, through the binary.
import { expect, test } from "bun:test";
import { useWorld } from "../drivers/contract.ts";
import { BROKEN_PROJECT, FIX } from "../support/project.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld } from "../support/world.ts";

const current = useWorld(createWorld);

function prompt(repo: string, command: string, ...flags: string[]) {
  current().model.setScript(shellThenSay([command], "Done."));
  return current().tangle(["agent", "prompt", "Work", "--from", repo, ...flags]);
}

const BUILT = { ".gitignore": "dist\n", "src/a": "good\n", "src/b": "good\n" };
const BUILD = ["--setup", "mkdir dist && cp src/* dist && test -f dist/a"];

test("what set-up built is built again for an edited source", async () => {
  const world = current();
  const repo = await world.repo(BUILT);
  await world.create("--from", repo, ...BUILD);
  await world.sh("echo edited > src/a", repo);
  expect(await world.exec(await world.create("--from", repo, ...BUILD), "cat dist/a")).toBe("edited\n");
});

test.each([
  ["echo bad > src/b", "The check (", false],
  ["rm src/b", "The check (", false],
  ["rm src/a", "the agent changed the source that it built dist from", true],
])("the check sees a fresh build after %p", async (command, message, inSetup) => {
  const repo = await current().repo(BUILT);
  const { json } = await prompt(repo, command, ...BUILD, "--verify", "grep good dist/b", "--json");
  expect(json).toMatchObject({ errorCode: "VERIFY_FAILED", error: expect.stringContaining(message) });
  expect("setupFailure" in json.verification).toBe(inSetup);
});

test("a pure install is reused after edits, and does not freeze an included file", async () => {
  const world = current();
  const repo = await world.repo({ ".gitignore": ".env\n", a: "1" });
  const flags = ["--from", repo, "--include", ".env", "--setup", "mkdir node_modules; date +%N > node_modules/stamp"];
  await world.sh("echo old > .env", repo);
  const stamp = await world.exec(await world.create(...flags), "cat node_modules/stamp");
  await world.sh("echo new > .env; echo 2 > a", repo);
  expect(await world.exec(await world.create(...flags), "cat node_modules/stamp .env")).toBe(`${stamp}new\n`);
});

test("edits that no diff holds are named", async () => {
  const world = current();
  const repo = await world.repo({ ".gitignore": ".env\ndist\n", tracked: "1" });
  await world.sh("echo 1 > .env", repo);
  const flags = ["--include", ".env", "--setup", "echo 22 | tee tracked generated dist"];
  const { json } = await world.ok(["sandbox", "create", "--json", "--from", repo, ...flags]);
  expect(json.warnings).toEqual([expect.stringContaining("changes to tracked are not kept")]);
  expect((await world.ok(["sandbox", "diff", json.id, "--json"])).json.notes).toEqual([]);
  await world.exec(json.id, "echo more | tee -a .env generated dist");
  expect((await world.ok(["sandbox", "diff", json.id])).stderr).toContain("Edits to .env, generated are not");
});

test("work on another branch is reported, with a command that brings it back", async () => {
  const world = current();
  const work = "git checkout -qb side; echo 1 > new; git add new; git commit -qm New; git checkout -q main";
  const { stderr } = await prompt(await world.repo(), work);
  const [, advice = "", box = ""] = stderr.match(/tangle (exec (\S+) -- git merge side)/) ?? [];
  const empty = await world.tangle(["sandbox", "apply", box, "--branch", "work"]);
  expect(empty.exitCode).not.toBe(0);
  expect(empty.stderr).toContain(advice);
  await world.ok(advice.split(" "));
  const { json } = await world.ok(["sandbox", "apply", box, "--branch", "work", "--json"]);
  expect(json).toMatchObject({ commits: 1, changes: { notes: [] } });
});

test("a rewritten script does not pass, and a mistyped --protect is warned of before the agent starts", async () => {
  const repo = await current().repo({ "run_all.sh": "exit 1\n" });
  const flags = ["--verify", "sh run_all.sh", "--protect", "tpyo", "--stream"];
  const { exitCode, stderr } = await prompt(repo, "echo true > run_all.sh", ...flags);
  expect(exitCode).toBe(1);
  expect(stderr).toMatch(/--protect tpyo matches nothing.*echo true.*protected files.*run_all\.sh/s);
});

test.each([
  ["description=New", { success: true }],
  ["dependencies.tidy=not::valid", { errorCode: "VERIFY_FAILED", error: expect.stringContaining("package.json") }],
  [
    "dependencies.more=http://203.0.113.7/more.tgz",
    { errorCode: "SETUP_FAILED", nextStep: expect.stringContaining("--network none") },
  ],
])("with no network, the agent sets %s", async (field, expected) => {
  const flags = ["--verify", "npm test", "--network", "none", "--json"];
  const { json } = await prompt(await current().repo(BROKEN_PROJECT), `${FIX}; npm pkg set ${field}`, ...flags);
  expect(json).toMatchObject(expected);
});

test("an installer that is missing is not the agent's failure", async () => {
  const world = current();
  world.write("bin", { composer: "#!/bin/sh\nexit 127\n" });
  const repo = await world.repo({ "composer.lock": "{}", "vendor/autoload.php": "" });
  const { json } = await prompt(repo, "echo >> composer.lock", "--verify", "true", "--json");
  expect(json).toMatchObject({ errorCode: "SETUP_FAILED", error: expect.stringContaining("changed composer.lock") });
});

test("--git-url takes a relative path", async () => {
  const world = current();
  const { json } = await world.ok(["sandbox", "create", "--git-url", ".", "--json"], { cwd: await world.repo() });
  expect(await world.exec(json.id, "ls")).toBe("README.md\n");
});
