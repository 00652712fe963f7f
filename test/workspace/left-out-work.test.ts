// Work that a capture does not hold is named, with a command that gets it. What nobody would miss is not.
import { expect, test } from "bun:test";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { leftOutNotes } from "../../src/engine/sandboxes/left-out-notes.ts";
import { saveTemporaryWorktrees } from "../../src/guest/workspace/worktrees.ts";
import { onDisk } from "../../src/workspace/tree/paths.ts";
import { commit, git, has, ODD_BYTE, read, useFolders, write } from "./fixtures.ts";

const { folder, repo, sandbox, open } = useFolders();

const IGNORED = "lib/ build/ dist target .worktrees .next coverage tmp *.o *.log *.plan app env src/*.js".split(" ");
const project = (files = {}) =>
  repo({ ".gitignore": `${IGNORED.join("\n")}\n`, a: "1\n", "README.md": "", "src/index.ts": "", ...files });

/** As `tangle exec` does: one word is a script, and several are a program. */
const EXEC = 'tangle() { shift 3; (cd "$WORKSPACE"; if [ $# = 1 ]; then sh -c "$1"; else "$@"; fi) }';

async function after(script, source = project()) {
  const box = await sandbox(source);
  const outside = folder();
  const env = { PATH: process.env.PATH, WORKSPACE: box.dir, OUT: outside, GIT_CONFIG_NOSYSTEM: "1" };
  function sh(text, cwd = box.dir) {
    const save = 'save() { echo "work $2" > "$1"; git add "$1"; git commit -qm "$1"; }';
    const run = Bun.spawnSync(["sh", "-ec", `${EXEC}\n${save}\n${text}`], { cwd, env });
    if (run.exitCode !== 0) throw new Error(`${text}: ${run.stdout}${run.stderr}`);
    return run.stdout.toString();
  }
  sh(script);
  const leftOut = async () => (await box.capture()).leftOut;
  const notes = async () => leftOutNotes(await leftOut(), "box");
  const follow = async () => (await notes()).map((note) => sh(note.slice(note.indexOf("tangle exec box")), outside));
  return { ...box, outside, sh, leftOut, notes, follow };
}

const DIVERGED = "git checkout -qb side; save a side; save new; git checkout -q trunk; save a trunk";

test.each([
  ["source under an ignore rule", "mkdir src/lib; echo 1 > src/lib/index.js", "src/lib/index.js"],
  ["source in a folder named like output", "mkdir src/build; echo 1 > src/build/plan.js", "src/build/plan.js"],
  ["a script among output", "mkdir build; echo 1 | tee build/release.sh build/main.js", "build/release.sh"],
  ["a script below output", "mkdir -p build/scripts; echo 1 > build/scripts/release.sh", "build/scripts/release.sh"],
  ["a plan", "echo 1 > next.plan", "next.plan"],
  ["a file under the agent's own rule", "echo mine >> .gitignore; echo 1 > mine", "mine"],
  ["an ignored worktree", "git worktree add -q .worktrees/fix -b fix; echo 2 > .worktrees/fix/a", "a"],
  ["a worktree that nothing ignores", "git worktree add -q wt; echo 1 > wt/new", "new"],
  ["a worktree's commits and files", "git worktree add -q $OUT/w; cd $OUT/w; save b; echo 1 > new", "new"],
  ["a detached worktree", "git worktree add -q --detach $OUT/w; cd $OUT/w; save new", "new"],
  ["a worktree's ignored source", "git worktree add -q $OUT/w; cd $OUT/w; mkdir lib; echo 1 > lib/x.py", "lib/x.py"],
  ["commits on no branch", "git checkout -q --detach; save b; save new; git checkout -q trunk", "new"],
  ["a tag", "save new; git tag -am Old old; git reset -q --hard HEAD^", "new"],
  ["another ref", "save new; git update-ref refs/wip/x HEAD; git reset -q --hard HEAD^; git pack-refs --all", "new"],
  [
    "an unfinished rebase",
    `${DIVERGED}; git checkout -q side; git branch -qM trunk t; ! git rebase -q t; git branch -qD t`,
    "new",
  ],
  [
    "a branch beside staged files",
    "git checkout -qb s; save new; git checkout -q -; save b; echo 2 > a; git add a",
    "new",
  ],
])("%s is named, and the note's command brings it into the changes", async (_, script, path) => {
  const box = await after(script);
  expect(await box.paths()).not.toContain(path);
  expect(await box.follow()).not.toEqual([]);
  expect(await box.paths()).toContain(path);
  expect(await box.notes()).toEqual([]);
});

test.each([
  ["an amended commit", "save b; echo 2 > b; git commit -qa --amend -m Again"],
  [
    "a commit that was reset away after a look at it",
    "save b; save c; git checkout -q HEAD^; git checkout -q -; git reset -q --hard HEAD~2",
  ],
  ["a rebased branch", "git checkout -qb s; save b; git checkout -q -; save c; git rebase -q trunk s"],
  [
    "a commit that was picked",
    "git checkout -q --detach; save b; git checkout -q trunk; save c; git cherry-pick HEAD@{2}",
  ],
  ["an idle worktree", "git worktree add -q .worktrees/w; echo 1 > .worktrees/w/debug.log"],
  ["a tag on the result", "save b; git tag -am New new; git pack-refs --all"],
  ["staged files", "echo 2 | tee a b c; git add a b; git add -N c"],
  [
    "output beside a placeholder",
    "mkdir -p dist/x; touch dist/.keep; git add -f dist; echo 1 | tee dist/a.js dist/x/b",
  ],
  ["a clone that was only read", "git clone -q . tmp/reference"],
  [
    "a new repository, whose files come back",
    "git init -q sub; cd sub; echo 1 > f; git add f; git -c user.name=a -c user.email=a@b commit -qm F",
  ],
  [
    "build output",
    "mkdir -p dist/x target .next coverage; echo 1 | tee dist/x/a.js dist/README.md target/a .next/a coverage/a x.o x.log",
  ],
  [
    "compiled source",
    "mkdir lib; echo 1 | tee lib/index.js lib/index.d.ts src/index.js; echo '//# sourceMappingURL=b' > lib/b.js",
  ],
  [
    "programs and generated code",
    "printf '\\177ELF' > app; mkdir lib; echo '// Code generated by x. DO NOT EDIT.' > lib/a.go",
  ],
  [
    "dependencies and caches",
    "mkdir -p node_modules/a env tmp/cache src/__pycache__; echo 1 | tee node_modules/a/a.js env/pyvenv.cfg env/a.py tmp/cache/a src/__pycache__/a",
  ],
])("%s: nothing is named", async (_, script) => {
  expect(await (await after(script)).notes()).toEqual([]);
});

test("hand-written files in output folders and in .git are named, and what builds put there is not", async () => {
  const source = project({
    ".gitignore": "out\nbuild\nvendor\n",
    "public/robots.txt": "1\n",
    "src/pkg/a.py": "edited",
  });
  const written = ["out/analysis.ipynb", "out/notes.txt", "out/q.sql", "out/sql/more.sql"];
  const built = `out/robots.txt out/index.html out/index.txt out/js/a.js out/js/a.js.LICENSE.txt out/types/a.d.ts
    build/lib/pkg/a.py build/generated/A.java vendor/x/a.go`.split(/\s+/);
  const paths = [...written, ...built, ".git/NOTES.md"].join(" ");
  const box = await after(`for f in ${paths}; do mkdir -p $(dirname $f); echo 1 > $f; done`, source);
  expect(await box.leftOut()).toMatchObject({ ignored: written, edited: [".git/NOTES.md"] });
  await box.follow();
  expect(await box.paths()).toEqual(written);
  expect(box.sh("tar -xOf edited.tar .git/NOTES.md", box.outside)).toBe("1\n");
});

test("git's local ways of hiding a file hide nothing from the changes", async () => {
  const hide = "git update-index --assume-unchanged a; git update-index --skip-worktree README.md";
  const box = await after(`${hide}; echo mine >> .git/info/exclude; echo 2 | tee a README.md mine`);
  expect(await box.paths()).toEqual(["README.md", "a", "mine"]);
  expect(await box.notes()).toEqual([]);
});

test("a new file in a tracked node_modules is named, and can be added", async () => {
  const box = await after("echo 1 > node_modules/a/new.js", repo({ "node_modules/a/index.js": "" }));
  await box.follow();
  expect(await box.paths()).toEqual(["node_modules/a/new.js"]);
});

test("what is only in the index, an unfinished merge and unrelated history can be read", async () => {
  const staged = await after("echo first > a; git add a; echo second > a");
  expect(await staged.follow()).toEqual([expect.stringContaining("+first")]);
  const orphan = await after("git checkout -q --orphan pages; save page hello; git checkout -q trunk");
  expect(await orphan.follow()).toEqual([expect.stringContaining("+work hello")]);
  const merging = await after(`${DIVERGED}; ! git merge -q side`);
  expect(await merging.leftOut()).toMatchObject({ unfinished: "merge", commits: [{ name: "side" }], staged: [] });
});

test("work in nested repositories and in a submodule that the source had not checked out can be copied out", async () => {
  const source = project();
  const library = repo({ code: "1" });
  for (const path of ["vendor/edited", "read", "empty"]) git(source, "submodule", "add", "-q", library, path);
  commit(source, {});
  git(source, "submodule", "deinit", "-q", "--all");
  const fetch = "git -c protocol.file.allow=always submodule -q update --init vendor/edited read";
  const box = await after(`${fetch}; echo 2 > vendor/edited/code; git clone -q ${library} tmp/fork`, source);
  commit(join(box.dir, "tmp/fork"), { fix: "3" });
  git(box.dir, "clone", "-q", library, "visible");
  git(write(join(box.dir, "visible"), { code: "4" }), "stash", "-q");
  expect((await box.leftOut()).folders).toEqual(["tmp/fork", "vendor/edited", "visible"]);
  await box.follow();
  box.sh("tar -xf nested.tar", box.outside);
  expect([read(box.outside, "vendor/edited/code"), read(box.outside, "tmp/fork/fix")]).toEqual(["2\n", "3"]);
});

test("a worktree's work outlasts a stop that takes its folder, but not the agent's own removal of it", async () => {
  const box = await after("for w in lost removed; do git worktree add -q $OUT/$w; echo 1 > $OUT/$w/$w; done");
  expect((await box.leftOut()).commits).toHaveLength(2);
  box.sh("git worktree remove --force $OUT/removed");
  await saveTemporaryWorktrees({ workspace: box.dir, scratch: folder(), excluded: [] }, folder());
  box.sh("rm -r $OUT/lost");
  expect(await box.notes()).toEqual([expect.stringContaining(join(box.outside, "lost"))]);
  box.sh("git worktree prune");
  await box.follow();
  expect(await box.paths()).toEqual(["lost"]);
});

test("the agent's names stay text in a note's command", async () => {
  const box = await after("mkdir lib; git checkout -qb '$(id>ran)'; save new; git checkout -q trunk");
  const names = ["$(touch ran)", "it's", "[id].js", "-n", "two\nlines", "\x1b[2J", `caf${ODD_BYTE}`, "back\\slash"];
  const paths = [":top.plan", ...names.map((name) => `lib/${name}`)];
  for (const path of [...paths, "lib/i.js.log"]) writeFileSync(onDisk(box.dir, path), path);
  expect((await box.notes()).join("")).not.toMatch(/\p{C}/u);
  await box.follow();
  expect((await box.paths()).sort()).toEqual([...paths, "new"].sort());
  expect(has(box.dir, "ran") || has(box.outside, "ran")).toBe(false);
});

test("a folder stands for its files when they are many, and the list has an end", async () => {
  const box = await after("");
  mkdirSync(join(box.dir, "lib"));
  for (let at = 0; at < 150; at++) write(box.dir, { [`lib/${at}`]: "1", [`z${at}.plan`]: "1" });
  const { ignored } = await box.leftOut();
  expect([ignored[0], ignored.length]).toEqual(["lib", 100]);
  await box.follow();
  await box.follow();
  expect(await box.paths()).toHaveLength(300);
});

test("an ignored file that was added stays in the changes of a sandbox that is set to them", async () => {
  const first = await after("echo 1 > next.plan; git add -f next.plan");
  const { result, base } = await first.changes();
  const second = await open(first.snapshot);
  await second.restore(result, base);
  expect(await second.paths()).toEqual(["next.plan"]);
});
