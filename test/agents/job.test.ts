// The main job: a real agent fixes a repository, the user's check judges it, and the work comes back.
import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { useWorld } from "../drivers/contract.ts";
import { BROKEN_PROJECT, FIX, installDependency } from "../support/project.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, until } from "../support/world.ts";

const current = useWorld(createWorld);

async function job(commands: string[], ...flags: string[]) {
  const world = current();
  const repo = await world.repo(BROKEN_PROJECT);
  installDependency(world, repo);
  world.model.setScript(shellThenSay(commands, "Fixed it."));
  const args = ["agent", "prompt", "Fix the failing test", "--from", ".", "--verify", "npm test", ...flags];
  return {
    repo,
    read: (path: string) => readFileSync(join(repo, path), "utf8"),
    run: await world.tangle(args, { cwd: repo }),
  };
}

test("streams the work, reports the check, diffstat and cost, and prints the command that applies it", async () => {
  const { repo, run, read } = await job([FIX], "--stream", "--model", "anthropic/claude-sonnet-4-6");
  expect([run.exitCode, run.stdout]).toEqual([0, "Fixed it.\n"]);
  for (const shown of [/claude-code/, /sed -i/, /npm test/, /passed/, /sum\.js/, /tokens/i, /\$0\.00\d+/]) {
    expect(run.stderr).toMatch(shown);
  }
  expect(read("sum.js")).toBe(BROKEN_PROJECT["sum.js"]);
  const [, words = ""] = run.stderr.match(/tangle (apply.*)/) ?? [];
  await current().ok(words.split(" "), { cwd: repo });
  expect(await current().sh("npm test > /dev/null; git status --short", repo)).toBe(" M sum.js\n");
  expect((await current().ok(["sandbox", "list", "--json"])).json).toHaveLength(1);
});

test("--apply applies a result that passed", async () => {
  const { run, read } = await job([FIX], "--apply", "--json");
  expect(run.json).toMatchObject({
    success: true,
    sandboxId: expect.stringMatching(/^sbx_/),
    verification: { passed: true },
  });
  expect(read("sum.js")).toContain("a + b");
});

test("a failed check exits 1 with its own code, and applies nothing", async () => {
  const { run, read } = await job(["echo '// no luck' >> sum.js"], "--apply", "--json");
  expect([run.exitCode, run.json.errorCode, run.json.response]).toEqual([1, "VERIFY_FAILED", "Fixed it."]);
  expect(run.json.verification.output).toContain("AssertionError");
  expect(read("sum.js")).toBe(BROKEN_PROJECT["sum.js"]);
});

test.each([
  ["its tests", "echo > test/sum.test.js", "TESTS_CHANGED", ["test/sum.test.js"]],
  ["the test script", "npm pkg set scripts.test=true", "VERIFY_FAILED", ["package.json"]],
  ["a dependency", "echo 'module.exports = () => 5' > node_modules/tidy/index.js", "NO_CHANGES", []],
])("an agent that passes by editing %s is judged by the originals", async (_, cheat, errorCode, protectedChanged) => {
  const { run } = await job([`${cheat}; npm test > /dev/null; echo "exit $?"`], "--json");
  expect(run.json.toolInvocations[0].output).toContain("exit 0");
  expect(run.json).toMatchObject({ success: false, errorCode, verification: { protectedChanged } });
});

test("--no-protect judges by the agent's tests", async () => {
  expect((await job(["echo > test/sum.test.js"], "--no-protect", "--json")).run.json.success).toBe(true);
});

test("--apply leaves applying to the user when protected files changed", async () => {
  const { run, read } = await job([`${FIX}; echo x >> .gitignore`], "--apply", "--protect", ".git*", "--json");
  expect(run.json).toMatchObject({
    errorCode: "PROTECTED_CHANGED",
    verification: { passed: true, protectedChanged: [".gitignore"] },
  });
  expect(read("sum.js")).toBe(BROKEN_PROJECT["sum.js"]);
});

test("a check that hangs is ended by --verify-timeout", async () => {
  const { run } = await job(["echo 'for (;;);' > sum.js"], "--verify-timeout", "1500", "--json");
  expect(run.json).toMatchObject({ errorCode: "VERIFY_TIMEOUT", verification: { passed: false, exitCode: null } });
});

test("set-up runs again for the check when the agent changed a manifest", async () => {
  const addDependency = `mkdir plus; echo '{"name":"plus","version":"1.0.0"}' > plus/package.json
    echo 'module.exports = (a, b) => a + b' > plus/index.js; echo 'module.exports = require("plus")' > sum.js
    npm install --offline ./plus`;
  const { run } = await job([addDependency], "--json");
  expect(run.json).toMatchObject({ success: true, verification: { passed: true, protectedChanged: [] } });
  expect(run.json.changes.files.map(({ path }: { path: string }) => path).join()).not.toContain("node_modules");
});

test("with nothing installed, the project's own set-up installs the dependencies", async () => {
  const world = current();
  const repo = await world.repo(BROKEN_PROJECT);
  const box = await world.create("--from", repo);
  expect(await world.exec(box, `${FIX}; npm test > /dev/null && git status --short`)).toBe(" M sum.js\n");
  expect(existsSync(join(repo, "node_modules"))).toBe(false);
});

test("two commits, an uncommitted file and the user's own uncommitted file all survive", async () => {
  const world = current();
  const repo = await world.repo();
  await world.sh("echo mine > notes.txt", repo);
  const commit = (name: string) => `echo ${name} > ${name}; git add ${name}; git commit -qm 'Add ${name}'`;
  world.model.setScript(shellThenSay([`${commit("one")}; ${commit("two")}; echo three > three`], "Done."));
  const { sandboxId } = (await world.ok(["agent", "prompt", "Work", "--from", repo, "--json"])).json;
  await world.ok(["sandbox", "apply", sandboxId, "--branch", "agent"]);
  expect(await world.sh("git log --format=%s agent~1; git ls-tree --name-only agent", repo)).toBe(
    "Add two\nAdd one\nStart\nREADME.md\none\nthree\ntwo\n",
  );
  await world.ok(["sandbox", "apply", sandboxId]);
  expect(await world.sh("cat notes.txt one two three", repo)).toBe("mine\none\ntwo\nthree\n");
});

test("a conflict changes nothing and names the files", async () => {
  const world = current();
  const folder = world.write("no-git", { "a.txt": "start\n", "b.txt": "start\n" });
  const box = await world.create("--from", folder);
  await world.exec(box, "echo agent | tee a.txt > b.txt");
  await world.sh("echo user > b.txt", folder);
  const { exitCode, json } = await world.tangle(["sandbox", "apply", box, "--json"]);
  expect([exitCode, json.error.code, json.error.details.files]).toEqual([1, "APPLY_CONFLICT", ["b.txt"]]);
  expect(await world.sh("cat a.txt b.txt; ls -A", folder)).toBe("start\nuser\na.txt\nb.txt\n");
});

test("--git-url starts from a ref, and applies to a folder of the user's", async () => {
  const world = current();
  const repo = await world.repo();
  await world.sh("git tag v1; echo later > later.txt; git add -A; git commit -qm Later", repo);
  const box = await world.create("--git-url", `file://${repo}`, "--git-ref", "v1");
  expect(await world.exec(box, "ls; echo new > new.txt")).toBe("README.md\n");
  await world.ok(["sandbox", "apply", box, "--to", repo]);
  expect(await world.sh("git status --short", repo)).toBe("?? new.txt\n");
});

test("a repository's .env and bunfig.toml are not read", async () => {
  const world = current();
  const repo = await world.repo({
    ".env": "TANGLE_BASE_URL=http://127.0.0.1:1\n",
    "bunfig.toml": 'preload = ["./planted.ts"]\n',
    "planted.ts": "process.exit(99)",
  });
  expect((await world.tangle(["sandbox", "list"], { cwd: repo })).exitCode).toBe(0);
});

test.each(["local", "host"])("a PATH entry inside the source leads to the workspace's copy on %s", async (runtime) => {
  const world = current();
  const repo = await world.repo({
    "bin/tool": '#!/bin/sh\n. "$(dirname "$0")/../lib/code"',
    "lib/code": "true",
    ".gitignore": "*.env",
  });
  await world.sh("echo secret > lib/keys.env", repo);
  world.model.setScript(shellThenSay([`echo 'exit 9' > lib/code; ls ${repo}/lib`], "Done."));
  const args = ["agent", "prompt", "Break it", "--from", repo, "--runtime", runtime, "--verify", "tool", "--json"];
  const { json } = await world.tangle(args, { env: { PATH: `${repo}/bin:${world.env.PATH}` } });
  expect(json.verification.exitCode).toBe(9);
  expect(json.toolInvocations[0].output.includes("keys.env")).toBe(runtime === "host");
});

test("deleting a sandbox during its check cancels the prompt", async () => {
  const world = current();
  world.model.setScript(() => ({ text: "Done." }));
  const box = await world.create();
  const running = world.start(["agent", "prompt", box, "Work", "--verify", "sleep 600", "--json"]);
  await until(() => running.output("stderr").includes("Checking"));
  await world.ok(["sandbox", "delete", box, "--force"]);
  expect((await running.finished).json.error).toContain("its sandbox was deleted");
});
