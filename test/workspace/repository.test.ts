// What a sandbox knows of the user's repository, and what a later snapshot shares with an earlier one.
import { expect, test } from "bun:test";
import * as fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { cloneSource } from "../../src/workspace/snapshot/clone.ts";
import { describeDependencies } from "../../src/workspace/snapshot/manifests.ts";
import { sourceWarnings } from "../../src/workspace/snapshot/source-warnings.ts";
import { commit, contents, failure, git, has, lines, read, useFolders, write } from "./fixtures.ts";

const { caller, folder, repo, snapshotOf, open, sandbox } = useFolders();
const accessTo = async (url) => ({ url, caller });
const holds = (dir, id) => Bun.spawnSync(["git", "-C", dir, "cat-file", "-e", id]).success;

function cloneOf(origin, ...flags) {
  const into = folder();
  git(origin, "config", "uploadpack.allowFilter", "true");
  git(into, "clone", "-q", ...flags, `file://${origin}`, ".");
  return into;
}

test("the default and upstream branches come along, and no others", async () => {
  const origin = repo({ a: "1" });
  git(origin, "branch", "feature");
  git(origin, "checkout", "-qb", "private");
  const hidden = commit(origin, { secret: "x" });
  git(origin, "checkout", "-q", "trunk");
  commit(origin, { a: "2" });
  const source = cloneOf(origin);
  git(source, "checkout", "-q", "feature");
  commit(source, { b: "1" });
  const { dir, capture } = await sandbox(source);
  expect(git(dir, "status", "-sb")).toBe("## feature...origin/feature [ahead 1]");
  expect(git(dir, "diff", "--name-only", "trunk...", "--")).toBe("b");
  expect(git(dir, "rev-parse", "origin/HEAD")).toBe(git(origin, "rev-parse", "trunk"));
  expect([holds(dir, hidden), read(dir, ".git/config").includes(origin)]).toEqual([false, false]);
  git(dir, "gc", "-q");
  expect((await capture()).leftOut.commits).toEqual([]);
});

test("an old commit that is checked out shows nothing of what came after it", async () => {
  const source = repo({ a: "broken" });
  const fix = commit(source, { a: "fixed" });
  await snapshotOf(source);
  git(source, "checkout", "-q", "HEAD^");
  expect(holds((await sandbox(source)).dir, fix)).toBe(false);
});

test("a new commit adds one pack to the history, and an amended one is gone", async () => {
  const source = repo({ a: "1" });
  const packsOf = ({ store }) => fs.readdirSync(join(store, "objects/pack")).filter((name) => name.endsWith(".pack"));
  const inodeOf = ({ store }, name) => fs.statSync(join(store, "objects/pack", name)).ino;
  const first = await snapshotOf(source);
  const slip = commit(source, { key: "pasted by mistake" });
  const second = await snapshotOf(source);
  expect(packsOf(second)).toHaveLength(2);
  expect(inodeOf(second, packsOf(first)[0])).toBe(inodeOf(first, packsOf(first)[0]));
  git(write(source, { key: "gone" }), "commit", "-qa", "--amend", "-m", "Better");
  const { dir } = await sandbox(source);
  expect([holds(dir, slip), git(dir, "fsck", "--strict")]).toEqual([false, ""]);
});

test.each([
  ["a repository", () => repo({ a: "1" })],
  ["a plain folder", folder],
])("in %s, large uncommitted files are packed once, and what was taken out of them is gone", async (_, make) => {
  const noise = () => Buffer.from(crypto.getRandomValues(new Uint8Array(2 ** 21))).toString("base64");
  const source = write(make(), { data: noise(), notes: "private", draft: "first", old: "removed" });
  const idOf = (path) => git(source, "hash-object", path);
  const largePack = ({ store }) =>
    fs
      .readdirSync(join(store, "objects/pack"))
      .map((name) => fs.statSync(join(store, "objects/pack", name)))
      .flatMap(({ size, ino }) => (size > 2 ** 20 ? ino : []));
  const first = largePack(await snapshotOf(source));
  expect(largePack(await snapshotOf(write(source, { more: "1" })))).toEqual(first);

  for (const edit of [{ notes: "public" }, { old: null }, { ".gitignore": "draft\n" }]) {
    const lost = idOf(".gitignore" in edit ? "draft" : Object.keys(edit)[0]);
    const { dir } = await sandbox(write(source, edit));
    expect([holds(dir, lost), holds(dir, idOf("data"))]).toEqual([false, true]);
    git(dir, "fsck", "--strict");
  }
  await snapshotOf(write(source, { more: null, "private-name": "1" }));
  const { dir } = await sandbox(write(source, { "private-name": null }));
  const objects = git(dir, "cat-file", "--batch-all-objects", "--batch-check").matchAll(/^(\w+) tree/gm);
  expect(Array.from(objects, ([, id]) => git(dir, "ls-tree", id)).join()).not.toMatch(/private-name|old/);
  const rebuilt = largePack(await snapshotOf(source));
  expect([rebuilt.length, largePack(await snapshotOf(write(source, { notes: "again" })))]).toEqual([1, rebuilt]);
});

test("a sparse, partial clone keeps its history, its cone and the files outside it", async () => {
  const origin = repo({ "near/a": "1", "far/b": "1" });
  commit(origin, { "far/b": "2" }, "Second");
  const source = cloneOf(origin, "--filter=blob:none", "--sparse");
  git(source, "sparse-checkout", "set", "near");
  const { dir, paths, branch } = await sandbox(source);
  expect([git(dir, "log", "--format=%s"), git(dir, "status", "-s"), has(dir, "far")]).toEqual([
    "Second\nFirst",
    "",
    false,
  ]);
  write(dir, { "near/a": "2", ".git": null });
  expect(await paths()).toEqual(["near/a"]);
  await branch("work");
  expect(git(source, "diff", "--name-only", "HEAD", "work")).toBe("near/a");
});

test("what a sparse checkout hides follows the user's commits and the agent's", async () => {
  const source = repo({ "near/a": "1", "far/b": "1" });
  git(source, "checkout", "-qb", "later");
  commit(source, { "far/b": "2" });
  git(source, "checkout", "-q", "trunk");
  git(source, "sparse-checkout", "set", "near");
  await snapshotOf(source);
  git(source, "merge", "-q", "later");
  const { dir, snapshot, paths } = await sandbox(source);
  expect(snapshot.base).toBe(snapshot.origin.commit);
  git(dir, "sparse-checkout", "add", "far");
  expect([read(dir, "far/b"), await paths()]).toEqual(["2", []]);
  commit(dir, { "far/b": "3" });
  git(dir, "sparse-checkout", "set", "near");
  expect(await paths()).toEqual(["far/b"]);
});

test("Git LFS files are content in the sandbox, unchanged to its git, and pointers on a branch", async () => {
  const source = repo({});
  git(source, "lfs", "install", "--local");
  commit(source, { ".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "large", "b.bin": "large too" });
  const { dir, branch } = await sandbox(source);
  expect([read(dir, "a.bin"), git(dir, "status", "-s")]).toEqual(["large", ""]);
  commit(dir, { "a.bin": "larger" });
  await branch("work");
  expect(git(source, "diff", "--name-only", "HEAD", "work")).toBe("a.bin");
  expect(git(source, "show", "work:a.bin")).toStartWith("version https://git-lfs");
});

test("a disk with no modes gives a branch only the agent's own", async () => {
  const source = repo({ a: "1", b: "1" });
  git(source, "config", "core.filemode", "false");
  fs.chmodSync(join(source, "a"), 0o777);
  const { dir, snapshot, branch } = await sandbox(source);
  expect([snapshot.uncommitted, git(dir, "status", "-s")]).toEqual([false, ""]);
  write(dir, { a: "2", b: { run: "1" } });
  await branch("work");
  expect(git(source, "ls-tree", "work").match(/^\d+/gm)).toEqual(["100644", "100755"]);
});

test.each(["true", "yes"])("line endings that core.autocrlf=%s converted are no uncommitted work", async (value) => {
  const source = repo({ a: "1\n" });
  git(source, "config", "core.autocrlf", value);
  fs.rmSync(join(source, "a"));
  git(source, "checkout", "-q", "a");
  expect([read(source, "a"), (await snapshotOf(source)).uncommitted]).toEqual(["1\r\n", false]);
});

test("a state.json in the engine's working directory is not taken for an earlier snapshot's", async () => {
  const source = write(repo({ a: "1" }), { a: "2" });
  const before = process.cwd();
  process.chdir(write(folder(), { "state.json": JSON.stringify({ sharedPack: ["gone.pack"] }) }));
  const { dir } = await sandbox(source).finally(() => process.chdir(before));
  expect(read(dir, "a")).toBe("2");
});

test("the agent's commits on uncommitted work reach a branch without the rest of it", async () => {
  const source = write(repo({ a: lines(), b: "1" }), { b: "mine", notes: "mine" });
  const { dir, changes, branch } = await sandbox(source);
  commit(dir, { a: lines({ 3: "theirs" }) }, "All of it");
  expect(await changes()).toMatchObject({ commits: 1, files: [{ path: "a" }] });
  await branch("work");
  expect(git(source, "log", "--format=%s", "--name-only", "HEAD..work")).toBe("All of it\n\na");
});

test.each([
  ["checkout .", ["a"]],
  ["stash -u", ["a", "x", "y"]],
  ["clean -f", ["x", "y"]],
  ["clean -f x", undefined],
])("after the agent's git %s, the user's work that is lost is %p", async (command, discarded) => {
  const { dir, changes } = await sandbox(write(repo({ a: "1" }), { a: "mine", x: "x", y: "y" }));
  git(dir, ...command.split(" "));
  expect((await changes()).discarded).toEqual(discarded);
});

test.each([
  ["reverted and edited elsewhere", { a: lines({ 15: "theirs" }) }, ["a"]],
  ["deleted", { a: null }, ["a"]],
  ["built on", { a: lines({ 2: "mine, mended" }) }, undefined],
  ["edited elsewhere", { a: lines({ 2: "mine", 15: "theirs" }) }, undefined],
])("where a file with uncommitted edits is %s", async (_, files, discarded) => {
  const { dir, changes } = await sandbox(write(repo({ a: lines() }), { a: lines({ 2: "mine" }) }));
  write(dir, files);
  expect((await changes()).discarded).toEqual(discarded);
});

test("a file that the agent only takes out of git stays on the user's disk", async () => {
  const source = write(repo({ "local.cfg": "1" }), { "local.cfg": "mine" });
  const { dir, apply, branch } = await sandbox(source);
  git(dir, "rm", "-q", "--cached", "local.cfg");
  commit(dir, { ".gitignore": "local.cfg\n" });
  await branch("work");
  expect(git(source, "ls-tree", "--name-only", "work")).toBe(".gitignore");
  expect(await apply()).toMatchObject({ files: [".gitignore"], notes: [expect.stringContaining("git rm --cached")] });
  expect(read(source, "local.cfg")).toBe("mine");
});

/** On `feature`, one commit from where `trunk` went another way. */
function diverged(source, onTrunk) {
  git(source, "checkout", "-qb", "feature");
  commit(source, { feature: "1" });
  git(source, "checkout", "-q", "trunk");
  commit(source, onTrunk);
  git(source, "checkout", "-q", "feature");
  return source;
}

test("the agent's merge keeps both parents", async () => {
  const source = diverged(repo({ a: "1" }), { b: "2" });
  const { dir, branch } = await sandbox(source);
  git(dir, "merge", "-q", "trunk", "-m", "Merge trunk");
  commit(dir, { c: "3" });
  expect(await branch("work")).toMatchObject({ commits: 2 });
  expect(git(source, "rev-parse", "work^^@", "work^{tree}")).toBe(git(dir, "rev-parse", "HEAD^^@", "HEAD^{tree}"));
});

test("a rebase comes back as one commit that holds the branch it was rebased on, and says so", async () => {
  const source = diverged(repo({ a: "1" }), { b: "2" });
  const { dir, branch } = await sandbox(source);
  git(dir, "rebase", "-q", "trunk");
  commit(dir, { c: "3" });
  expect((await branch("work")).notes).toEqual([expect.stringContaining("rewrote history")]);
  expect(git(source, "diff", "--name-only", "trunk...work")).toBe("c\nfeature");
});

test("a Git LFS pointer that git leaves in the sandbox is applied as its content, or is no change", async () => {
  const source = repo({ a: "1" });
  git(source, "lfs", "install", "--local", "--skip-repo");
  commit(source, { ".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "old", "same.bin": "same" });
  const { dir, apply } = await sandbox(diverged(source, { "a.bin": "new", "b.bin": "added" }));
  git(dir, "merge", "-q", "trunk", "-m", "Merge trunk");
  git(write(dir, { "same.bin": null }), "checkout", "same.bin");
  expect(read(dir, "same.bin")).toStartWith("version https://git-lfs");
  expect((await apply()).files).toEqual(["a.bin", "b.bin"]);
  expect(["a.bin", "b.bin", "same.bin"].map((path) => read(source, path))).toEqual(["new", "added", "same"]);
});

test.each(["rm -q lib", "mv lib ext"])("git %s is named as that, and not as lost work", async (command) => {
  const source = repo({ a: "1" });
  git(source, "submodule", "add", "-q", repo({ x: "1", y: "2" }), "lib");
  commit(source, {});
  const { dir, changes } = await sandbox(source);
  git(dir, ...command.split(" "));
  expect(await changes()).toMatchObject({ removedSubmodules: ["lib"], discarded: undefined });
});

test("an edit outside a sparse checkout is refused with the command that adds it", async () => {
  const source = repo({ "near/a": "1", "far/b": "1" });
  git(source, "sparse-checkout", "set", "near");
  const { dir, apply } = await sandbox(source);
  git(dir, "sparse-checkout", "add", "far");
  write(dir, { "far/b": "2" });
  expect((await failure(apply())).advice.fix).toBe("git sparse-checkout add -- far");
  git(source, "sparse-checkout", "add", "--", "far");
  expect((await apply()).files).toEqual(["far/b"]);
});

test("a merge that is in progress is named, and a staged removal stays staged", async () => {
  const source = diverged(repo({ a: "1" }), { b: "2" });
  git(source, "merge", "-q", "--no-commit", "trunk");
  git(source, "rm", "-q", "--cached", "a");
  const { dir, snapshot } = await sandbox(source);
  expect(await sourceWarnings(snapshot)).toEqual([expect.stringContaining("A merge is in progress")]);
  expect(git(dir, "status", "-s")).toBe(git(source, "status", "-s"));
});

test("staged content that is in no file stays behind", async () => {
  const source = repo({ a: "1" });
  git(write(source, { a: "a pasted key" }), "add", "a");
  const staged = git(source, "rev-parse", ":a");
  const { dir } = await sandbox(write(source, { a: "2" }));
  expect([holds(dir, staged), git(dir, "status", "-s"), git(dir, "fsck", "--no-dangling")]).toEqual([
    false,
    " M a",
    "",
  ]);
});

test("a package is set up from its workspace's top, and --include starts at the package", async () => {
  const manifests = {
    "package.json": '{"workspaces":["app"]}',
    "package-lock.json": "{}",
    "app/package.json": '{"dependencies":{"a":"1"}}',
  };
  const top = write(repo({ ...manifests, ".gitignore": "*.db\n" }), { "app/own.db": "", "other/their.db": "" });
  const snapshot = await snapshotOf(join(top, "app"), { include: ["*.db"] });
  expect(snapshot).toMatchObject({ sourcePath: top, workdir: "app", excluded: ["app/own.db"] });
  expect((await describeDependencies(snapshot, snapshot.base)).defaultCommand).toBe("(cd .. && npm ci)");
});

test("a folder among the home folder's dotfiles comes alone", async () => {
  const HOME = repo({ ".bashrc": "private", "project/a": "1" });
  const { dir } = await sandbox(join(HOME, "project"), { caller: { HOME } });
  expect([await contents(dir), git(dir, "log", "--format=%s")]).toEqual([{ a: "1" }, "Start the workspace"]);
});

test("dependencies are never stale, follow a link, and are named where they lie outside", async () => {
  const [installed, elsewhere] = [folder({ "node_modules/a/lib/deep.js": "1", "node_modules/b/i.js": "" }), folder()];
  const source = repo({
    "Cargo.toml": '[dependencies]\nx = { path = "../x" }\ny = { path = "y" }\n',
    "own/i.js": "own",
  });
  write(source, { node_modules: { link: join(installed, "node_modules") } });
  write(installed, { "node_modules/far": { link: elsewhere }, "node_modules/own": { link: join(source, "own") } });
  await snapshotOf(source);
  write(installed, { "node_modules/a/lib/deep.js": "2", "node_modules/b": null });
  const { dir, snapshot } = await sandbox(source);
  expect([read(dir, "node_modules/a/lib/deep.js"), has(dir, "node_modules/b")]).toEqual(["2", false]);
  expect(fs.realpathSync(join(dir, "node_modules/own"))).toBe(join(dir, "own"));
  expect(await contents(join(snapshot.dependencyLayer, "workspace"))).toEqual({ "node_modules/a/lib/deep.js": "2" });
  expect(await sourceWarnings(snapshot)).toEqual([expect.stringContaining(": node_modules/far, ../x in Cargo.toml.")]);
});

test("a snapshot is of one branch, though the user switches meanwhile", async () => {
  const marks = (text) => Object.fromEntries(Array.from({ length: 600 }, (_, at) => [`${at % 30}/${at}`, text]));
  const source = repo(marks("trunk"));
  git(source, "checkout", "-qb", "other");
  commit(source, marks("other"));
  for (const [pauseMs, branch] of [
    [0, "trunk"],
    [15, "other"],
    [40, "trunk"],
    [80, "other"],
  ] as const) {
    const switching = Bun.sleep(pauseMs).then(() => Bun.spawn(["git", "-C", source, "checkout", "-q", branch]).exited);
    const { dir } = await sandbox(source, { latest: new Map() });
    expect([...new Set(Object.values(await contents(dir)))]).toEqual([git(dir, "branch", "--show-current")]);
    await switching;
  }
});

test("a stale lock does not keep a snapshot from being made", async () => {
  expect(await contents((await sandbox(write(repo({ a: "1" }), { ".git/index.lock": "" }))).dir)).toEqual({ a: "1" });
});

test("a clone brings submodules and Git LFS files, and says which it could not", async () => {
  const library = repo({});
  git(library, "lfs", "install", "--local");
  commit(library, { ".gitattributes": "*.bin filter=lfs -text\n", "a.bin": "large" });
  const [origin, lost, into] = [repo({ a: "1" }), repo({ b: "1" }), folder()];
  git(origin, "submodule", "add", "-q", `../${library.split("/").at(-1)}`, "lib");
  git(origin, "submodule", "add", "-q", lost, "lost");
  commit(origin, {});
  fs.rmSync(lost, { recursive: true });
  const warnings = await cloneSource({ url: `file://${origin}`, into, accessTo, withLargeFiles: true });
  const { dir } = await sandbox(into, { ephemeral: true });
  expect([read(dir, "lib/a.bin"), git(dir, "status", "-s")]).toEqual(["large", ""]);
  expect(warnings).toEqual([expect.stringContaining("Submodule lost was not cloned")]);
});

test("a repository from elsewhere cannot name a local one as its submodule", async () => {
  const [origin, into] = [repo({ a: "1" }), folder()];
  git(origin, "submodule", "add", "-q", repo({ private: "1" }), "lib");
  commit(origin, {});
  const warnings = await cloneSource({
    url: "https://example.test/x",
    into,
    accessTo: async (url) => ({ url: url.startsWith("https") ? origin : url, caller }),
  });
  expect([has(into, "lib/private"), warnings]).toEqual([false, [expect.stringContaining("a folder on this machine")]]);
});

test("a snapshot that builds on earlier ones equals one that is made afresh", async () => {
  const path = fc
    .array(fc.constantFrom("a", "b", "c\nd"), { minLength: 1, maxLength: 3 })
    .map((names) => names.join("/"));
  const content = fc.constantFrom(null, "1", "2", "x\r\n", { link: "a" }, { run: "1" });
  const change = fc.tuple(
    fc.array(fc.tuple(path, content), { maxLength: 4 }),
    fc.constantFrom("", "", "add", "commit", "ignore"),
  );
  const agrees = fc.asyncProperty(fc.array(change, { minLength: 5, maxLength: 5 }), async (changes) => {
    const source = repo({ ".gitattributes": "* text=auto\n", "a/a": "0", b: "0" });
    for (const [edits, then] of changes) {
      for (const [at, to] of edits) {
        const blocked = at
          .split("/")
          .map((_, n, names) => names.slice(0, n).join("/"))
          .find((one) => one && has(source, one) && !fs.lstatSync(join(source, one)).isDirectory());
        write(write(source, { [blocked ?? at]: null }), { [at]: to });
      }
      if (then === "ignore") write(source, { ".gitignore": has(source, ".gitignore") ? null : "/b\n" });
      else if (then === "commit") commit(source, {});
      else if (then) git(source, "add", "-A");
      const [built, fresh] = [
        await sandbox(source),
        await open(await snapshotOf(source, { home: folder(), latest: new Map() })),
      ];
      expect(await contents(built.dir)).toEqual(await contents(fresh.dir));
      expect(built.snapshot.base).toBe(fresh.snapshot.base);
      expect(await built.paths()).toEqual([]);
      if (then === "add" || then === "commit") expect(git(built.dir, "status", "-s")).toBe(git(source, "status", "-s"));
      expect(git(built.snapshot.store, "fsck", "--no-dangling")).toBe("");
    }
  });
  await fc.assert(agrees, { seed: 3, numRuns: 8, endOnFailure: true });
});
