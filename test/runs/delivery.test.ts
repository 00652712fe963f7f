// Parts of a result, branches that move forward, attempts and `notify`.
import { expect, test } from "bun:test";
import { join } from "node:path";
import { loopForever } from "../budget/loop.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, REAL_KEY, until, type World } from "../support/world.ts";
import { openWindow } from "../terminal/tmux.ts";

const LINES = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

/** The agent runs the last line of what the user typed. */
async function startIn(world: World) {
  const cwd = await world.repo({ a: LINES, "src/b": LINES, "src/c": LINES });
  world.model.setScript(({ toolResults, prompt }) =>
    toolResults.length === 0 ? { shell: prompt.split("\n\n")[0].split("\n").at(-1) } : { text: "It is done." },
  );
  const ok = (...words: string[]) => world.ok(words, { cwd });
  const git = (script: string) => world.sh(script, cwd);
  const first = (text: string, ...flags: string[]) =>
    ok("agent", "prompt", text, "--from", ".", "--harness", "pi", ...flags);
  return { cwd, ok, git, first, next: (text: string) => ok("agent", "prompt", "--continue", text) };
}

test("a part is applied, checked by itself and undone, and the rest stays", async () => {
  await using world = createWorld();
  const { cwd, ok, git, first } = await startIn(world);
  await first("echo x >> a; echo x >> src/b; git mv src/c src/d", "--verify", "grep x a && grep x src/b");
  expect((await world.ok(["diff", "--", "b"], { cwd: join(cwd, "src") })).stdout.match(/^diff .*/gm)).toHaveLength(1);
  expect((await world.tangle(["apply", "--json", "--", "nothing"], { cwd })).json.error.code).toBe("NOT_FOUND");
  expect((await ok("apply", "--json", "--", "a")).json).toMatchObject({ files: ["a"], verified: false });
  expect((await ok("runs", "show")).stdout).toContain("a part");
  expect((await world.tangle(["verify", "--json"], { cwd })).json.errorCode).toBe("VERIFY_FAILED");
  await ok("apply", "--", "src/d");
  expect(await git("git status --short")).toBe(" M a\n D src/c\n?? src/d\n");
  await ok("undo");
  await ok("apply", "--", "src/b");
  expect([(await ok("verify", "--json")).json.ok, await git("git status --short")]).toEqual([true, " M a\n M src/b\n"]);
  expect((await ok("apply", "--json")).json).toMatchObject({ files: ["src/c", "src/d"], rejected: [] });
  for (const path of ["a", "src/b"]) await ok("apply", "--branch", "parts", "--", path);
  expect(await git("git diff --name-only main parts")).toBe("a\nsrc/b\n");
});

test("a name with brackets is no pattern, and a part on a branch is dated now and is what `verify` checks", async () => {
  await using world = createWorld();
  const { cwd, ok, git, first } = await startIn(world);
  await first("mkdir '[id]' i; touch '[id]/p' i/p", "--verify", "test -e i/p");
  await ok("apply", "--branch", "part", "--", "[id]/p");
  expect(await git("git diff --name-only main part")).toBe("[id]/p\n");
  expect(Number(await git("git log -1 --format=%at part"))).toBeGreaterThan(0);
  expect((await world.tangle(["verify", "--json"], { cwd })).json.errorCode).toBe("VERIFY_FAILED");
  await ok("apply", "--branch", "part");
  await ok("verify");
});

test("`verify` checks the step that was applied, and the result again after an undo", async () => {
  await using world = createWorld();
  const { cwd, ok, first } = await startIn(world);
  world.model.setScript(shellThenSay(["touch one", "touch two"], "Done."));
  await first("Go", "--verify", "test -e two");
  await ok("apply", "--at", "1");
  expect((await world.tangle(["verify", "--json"], { cwd })).json.errorCode).toBe("VERIFY_FAILED");
  await ok("undo");
  await ok("verify");
});

test("two parts of a batch's result add up", async () => {
  await using world = createWorld();
  const { ok, git } = await startIn(world);
  await ok("batch", "run", "--task", "t=touch x y z", "--backend", "a=pi", "--from", ".");
  for (const path of ["x", "y"]) await ok("apply", "--", path);
  expect(await git("git status --short")).toBe("?? x\n?? y\n");
});

test("on a terminal, diff uses git's pager and colours, and --pick lists the files", async () => {
  await using world = createWorld();
  const { cwd, git, first } = await startIn(world);
  await first("echo x >> a; echo x >> src/b");
  await git(`git config pager.diff 'cat -v | sed s/^/paged:/'; git config color.diff.new magenta`);
  await using window = await openWindow(world);
  await window.enter(`cd ${cwd}`);
  expect((await (await window.tangle("diff"))()).text).toContain("paged:^[[35m+x^[[m");
  await git("git config pager.diff no-such-pager");
  expect((await (await window.tangle("diff"))()).text).toContain("\n+x");
  const ended = await window.tangle("apply", "--pick");
  await window.sees("src/b");
  await window.press("Down", "Space", "Enter");
  expect([(await ended()).exitCode, await git("git status --short")]).toEqual([0, " M src/b\n"]);
});

test("a branch is the user's, signed, and moves forward past their own commits and a newer main", async () => {
  await using world = createWorld();
  const { cwd, ok, git, first, next } = await startIn(world);
  await git(`ssh-keygen -qt ed25519 -N '' -f ~/key; echo "user@example.com $(cat ~/key.pub)" > ~/signers
    git config gpg.format ssh; git config user.signingKey ~/key; git config commit.gpgSign true; git config gpg.ssh.allowedSignersFile ~/signers`);
  await first("Rename the first\necho c >> src/c; git commit -qam 'Its own, fixes #4'; sed -i s/1/one/ a");
  await ok("apply", "--branch", "work");
  expect(await git("git log --format='%G? %an %cn %B' main..work")).toMatch(
    /^G User User Rename the first\n\nIt is done.\n\nAssisted-by: pi .*\n\nG User User Its own, fixes \(see\) #4\n\nAssisted-by: pi/,
  );
  await git("git checkout -q work; sed -i s/5/mine/ a; git commit -qam Mine; git checkout -q main");
  await next("Rename the last\nsed -i s/9/nine/ a");
  await ok("apply", "--branch", "work");
  expect((await ok("apply", "--branch", "work")).stderr).toContain("has this work already");
  await git("echo main >> src/b; git commit -qam Elsewhere");
  await next("Add a file\ntouch new");
  await ok("apply", "--branch", "work");
  expect(await git("git diff --name-only main...work")).toBe("a\nnew\nsrc/c\n");

  // Checked out, with an edit to one of the agent's own lines.
  await git("git checkout -q work; sed -i s/one/uno/ a; git commit -qam Reword");
  await next("Add another\ntouch newer");
  await ok("apply", "--branch", "work");
  expect(await git("git status --short; ls newer; cat a")).toBe("newer\nuno\n2\n3\n4\nmine\n6\n7\n8\nnine\n");
  expect((await git("git log --first-parent --format=%s main..work")).replace(/'\w+'/, "")).toBe(
    "Add another\nReword\nAdd a file\nMerge commit  into work\nRename the last\nMine\nRename the first\nIts own, fixes (see) #4\n",
  );

  await git("git checkout -q main");
  await first("touch unrelated");
  expect((await world.tangle(["apply", "--branch", "work", "--json"], { cwd })).json.error.code).toBe("CONFLICT");
});

test("a branch that conflicts with the next result is left as it is", async () => {
  await using world = createWorld();
  const { cwd, ok, git, first, next } = await startIn(world);
  await first("touch x");
  await ok("apply", "--branch", "work");
  const tip = await git(
    "git checkout -q work; sed -i s/5/mine/ a; git commit -qam Mine; git checkout -q main; git rev-parse work",
  );
  await next("sed -i s/5/five/ a");
  const { json } = await world.tangle(["apply", "--branch", "work", "--json"], { cwd });
  expect([json.error.details.files, await git("git rev-parse work")]).toEqual([["a"], tip]);
});

test("attempts run side by side under one budget, and the best verified one is offered", async () => {
  await using world = createWorld();
  const { cwd, ok, git } = await startIn(world);
  const moves = ["touch wrong", "echo x >> a; seq 20 > more", "echo x >> a"];
  const together = Promise.withResolvers<void>();
  world.model.setScript(async ({ hasShell, toolResults }) => {
    if (!hasShell || toolResults.length > 0) return { text: "Done." };
    const shell = moves.shift();
    if (moves.length === 0) together.resolve();
    await together.promise;
    return { shell };
  });
  const prompt = [
    "agent",
    "prompt",
    "Add x",
    "--harness",
    "pi",
    "--harness",
    "claude-code",
    "--attempts",
    "3",
    "--json",
  ];
  expect((await world.tangle(prompt, { cwd })).json.error.what).toBe("Several attempts need --verify");
  const { json } = await ok(...prompt, "--verify", "grep x a", "--max-spend-usd", "5");
  expect(json.attempts.map(({ name }) => name).sort()).toEqual(["1-pi", "2-claude-code", "3-pi"]);
  expect(json.attempts.find(({ best }) => best).best).toBe(
    "Of the 2 that passed the check, it has the smallest diff (1 line)",
  );
  expect([json.changes.files.length, json.costUsd > json.receipt.costUsd]).toEqual([1, true]);
  const failed = json.attempts.find(({ verdict }) => verdict === "failed");
  expect((await ok("diff", "--result", failed.name)).stdout).toContain("wrong");
  expect((await ok("runs", "show", "--json")).json.verdict).toBe("passed");
  expect((await ok("diff")).stdout).not.toContain("more");
  // The one that the user takes is the one that later commands mean.
  await ok("apply", "--result", json.attempts.find(({ verdict, best }) => verdict === "passed" && !best).name);
  expect([await git("git status --short"), (await ok("diff")).stdout]).toEqual([
    " M a\n?? more\n",
    expect.stringContaining("more"),
  ]);

  const spent = () => world.model.served.inputTokens + world.model.served.outputTokens;
  const before = spent();
  loopForever(world, 3000);
  const capped = await world.tangle(
    [
      "agent",
      "prompt",
      "Loop",
      "--attempts",
      "3",
      "--harness",
      "pi",
      "--verify",
      "true",
      "--max-tokens",
      "20000",
      "--json",
    ],
    { cwd },
  );
  expect(capped.json.errorCode).toBe("BUDGET_EXHAUSTED");
  expect(spent() - before).toBeLessThanOrEqual(20_000);
});

test("notify hears of a run that ends or needs an answer, and is given no key", async () => {
  await using world = createWorld();
  const { cwd, first } = await startIn(world);
  world.write(".tangle", { "config.json": JSON.stringify({ notify: "env > ~/variables; cat >> ~/heard" }) });
  await first("touch '$(x)'", "--detach");
  const heard = async (count: number) => {
    const lines = async () => (await world.sh("cat heard || true")).split("\n").slice(0, -1);
    await until(async () => (await lines()).length === count);
    return JSON.parse((await lines()).at(-1));
  };
  expect(await heard(1)).toMatchObject({
    event: "ended",
    run: { task: "touch '$(x)'", status: "completed", diff: { files: 1 } },
  });
  expect(await world.sh("cat variables")).not.toContain(REAL_KEY);
  const options = ["red", "blue"].map((label) => ({ label, description: label }));
  const input = { questions: [{ question: "Which colour?", header: "Colour", multiSelect: false, options }] };
  world.model.setScript(() => ({ tool: "AskUserQuestion", input }));
  await world.tangle(["agent", "prompt", "Paint", "--from", ".", "--harness", "kimi-code"], { cwd });
  expect(await heard(2)).toMatchObject({
    event: "needs_answer",
    run: { error: { cause: "Which colour? (red / blue)" } },
  });
});

test("what the user did between two turns is kept apart from the agent's work, and never undone by it", async () => {
  await using world = createWorld();
  const { cwd, ok, git, first, next } = await startIn(world);
  const refusal = async (...words: string[]) => (await world.tangle([...words, "--json"], { cwd })).json.error;
  const { json } = await first("First\necho x >> a; touch junk", "--json");
  await ok("apply");
  await git("echo mine >> src/c");
  await next("Second\ntouch new");
  await ok("apply", "--branch", "work");
  expect(await git("git log --format='%s %(trailers:key=Assisted-by,keyonly,separator=)' --name-only main..work")).toBe(
    "Second Assisted-by\n\nnew\nFirst Assisted-by\n\na\njunk\n",
  );
  await ok("undo");
  expect((await refusal("apply")).fix.command).toBe(`tangle apply ${json.runId}`);

  await git("git checkout -qf -b other; echo other >> src/b; git commit -qam Other");
  await next("touch third");
  expect((await refusal("apply", "--branch", "work")).cause).toContain("another branch");
  await first("touch kept junk");
  await ok("apply", "--branch", "tidy");
  await git("git checkout -q tidy; git rm -q junk; git commit -q --amend -m Tidied");
  expect((await next("touch last")).stderr).toMatch(/last[\s\S]*1 file changed/);
});
