import { expect, test } from "bun:test";
import * as fs from "node:fs";
import { join } from "node:path";
import { packInstalled } from "../../src/guest/workspace/installed.ts";
import { patchOf, receiveChanges } from "../../src/workspace/changes/store.ts";
import { packRevisions } from "../../src/workspace/git/objects.ts";
import { runGit } from "../../src/workspace/git/run.ts";
import { unpackTree } from "../../src/workspace/tree/archive.ts";
import { commit, contents, failure, git, lines, useFolders, write } from "./fixtures.ts";

const { folder, repo, snapshotOf, open, sandbox } = useFolders();

test("describes the changes, and git applies the patch", async () => {
  const source = repo({ old: lines(), text: "a\n", gone: "bye\n" });
  const { dir, snapshot, changes } = await sandbox(source);
  expect(await changes()).toMatchObject({ result: snapshot.base, commits: 0, files: [] });
  commit(dir, { old: null, new: lines() });
  write(dir, { text: { run: "b\nc\n" }, gone: null, "bin\n*": Buffer.of(0, 255) });
  const before = await contents(dir, { withGit: true });
  const made = await changes();
  expect(made).toMatchObject({ commits: 1, additions: 2, deletions: 2 });
  expect(made.files).toEqual([
    { path: "bin\n*", status: "added", additions: null, deletions: null },
    { path: "gone", status: "deleted", additions: 0, deletions: 1 },
    { path: "new", oldPath: "old", status: "renamed", additions: 0, deletions: 0 },
    { path: "text", status: "modified", additions: 2, deletions: 1 },
  ]);
  expect((await changes()).result).toBe(made.result);
  expect(await contents(dir, { withGit: true })).toEqual(before);
  git(source, "apply", join(folder({ patch: await Bun.readableStreamToBytes(patchOf(snapshot, made)) }), "patch"));
  expect(await contents(source)).toEqual(await contents(dir));
  await expect(new Response(patchOf(snapshot, { ...made, result: "0".repeat(40) })).text()).rejects.toThrow("git");
});

test.each([
  ["deleted .git", (dir) => write(dir, { ".git": null })],
  ["started over", (dir) => [write(dir, { ".git": null }), git(dir, "init", "-q"), commit(dir, {})]],
  ["amended the base", (dir) => git(dir, "commit", "-qa", "--amend", "-m", "Mine")],
  ["broke the config and left a lock", (dir) => write(dir, { ".git/config": "[[[", ".git/index.lock": "" })],
  ["damaged the index", (dir) => write(dir, { ".git/index": "x" })],
  ["hid a file from git", (dir) => git(dir, "update-index", "--assume-unchanged", "a")],
  ["pointed HEAD at nothing", (dir) => write(dir, { ".git/HEAD": "1".repeat(40) })],
  ["made a file unreadable", (dir) => fs.chmodSync(join(dir, "a"), 0)],
])("the work comes back after the agent %s", async (_, damage) => {
  const { dir, changes } = await sandbox(repo({ a: "1", b: "1" }));
  damage(write(dir, { a: "2" }));
  expect(await changes()).toMatchObject({ commits: 0, files: [{ path: "a" }] });
});

test("sees a change that keeps the size and the mtime", async () => {
  const source = repo({ a: "1", b: "2" });
  for (const name of ["a", "b"]) fs.utimesSync(join(source, name), 1e9, 1e9);
  const { dir, apply } = await sandbox(source);
  fs.renameSync(join(dir, "a"), join(dir, "b"));
  await apply();
  expect(await contents(source)).toEqual({ b: "1" });
});

test("force-added dependencies and included files reach no commit", async () => {
  const source = write(repo({ ".gitignore": ".env\ndist\n" }), { ".env": "key" });
  const { dir, branch } = await sandbox(source, { include: [".env"] });
  write(dir, { "node_modules/a.js": "", "dist/wanted": "" });
  git(dir, "add", "-f", ".");
  commit(dir, { a: "1" }, "Add everything");
  await branch("work");
  expect(git(source, "log", "--format=%s", "--name-only", "HEAD..work")).toBe("Add everything\n\na\ndist/wanted");
});

test("a repository that the agent made inside is plain files", async () => {
  const { dir, paths } = await sandbox(repo({ a: "1" }));
  fs.renameSync(repo({ code: "1" }), join(dir, "app"));
  commit(dir, {});
  expect(await paths()).toEqual(["app/code"]);
});

test("five agents on one snapshot give five intact results", async () => {
  const snapshot = await snapshotOf(repo({ a: "1" }));
  const names = ["v", "w", "x", "y", "z"];
  const boxes = await Promise.all(names.map(() => open(snapshot)));
  for (const [at, { dir }] of boxes.entries()) {
    git(dir, "worktree", "prune");
    commit(dir, { [names[at]]: "1" });
    git(dir, "gc", "-q", "--prune=now");
  }
  expect(await Promise.all([...boxes, ...boxes].map(({ paths }) => paths()))).toEqual(
    [...names, ...names].map((name) => [name]),
  );
  expect(git(snapshot.store, "fsck", "--no-dangling")).toBe("");
});

test("the store refuses a false capture and keeps nothing of it", async () => {
  const { dir, snapshot } = await sandbox(write(repo({ a: "1" }), { "node_modules/a": "" }));
  const agent = { gitDir: join(dir, ".git") };
  const { base } = snapshot;
  const onBase = async (entry) =>
    git(dir, "commit-tree", "-p", base, "-m", "x", await runGit(agent, ["mktree", "--missing"], entry));
  const sending = (result) => ({ result, head: result, pack: packRevisions(agent, [result, `^${base}`]) });
  const blob = git(dir, "rev-parse", "HEAD:a");
  const before = await contents(snapshot.store);
  for (const capture of [
    { ...sending(base), result: "--output=x" },
    { ...sending(base), result: "1".repeat(40) },
    { ...sending(base), result: blob },
    { ...sending(await onBase("")), pack: new Blob(["junk".repeat(1e6)]).stream() },
    sending(git(dir, "commit-tree", "-m", "Unrelated", "HEAD^{tree}")),
    sending(await onBase(`100644 blob ${blob}\t.GIT\n`)),
    sending(await onBase(`100644 blob ${blob}\t..\n`)),
    sending(await onBase(`100644 blob ${blob}\tnode_modules\n`)),
  ]) {
    expect((await failure(receiveChanges(snapshot, capture))).code).toBe("UNSAFE_CHANGE");
  }
  expect(await contents(snapshot.store)).toEqual(before);
});

test("a result is restored into a fresh workspace, beside its dependencies", async () => {
  const { dir, snapshot, changes } = await sandbox(write(repo({ a: "1", gone: "" }), { "node_modules/a": "" }));
  write(dir, { a: "2", gone: null, "gone/b": { link: "../a" } });
  const { result } = await changes();
  const fresh = await open(snapshot);
  await fresh.restore(result);
  expect(await contents(fresh.dir)).toEqual(await contents(dir));
  expect(git(fresh.dir, "status", "--short")).toBe("");
  expect((await fresh.changes()).result).toBe(result);
});

test("what set-up installed is packed without the project and the caches", async () => {
  const { dir, request } = await sandbox(write(repo({ "src/a": "1" }), { untracked: "" }));
  write(dir, { "node_modules/a/i.js": "1", "src/generated": "2" });
  const { paths, tar } = await packInstalled({ ...request, home: folder({ ".cargo/x": "3", ".npm/x": "" }) });
  const layer = folder();
  await unpackTree(tar, layer);
  expect(paths).toEqual(["node_modules", "src/generated"]);
  expect(await contents(layer)).toEqual({
    "workspace/node_modules/a/i.js": "1",
    "workspace/src/generated": "2",
    "home/.cargo/x": "3",
  });
});

test.each([[[]], [["--sparse-index"]]])("the agent's sparse checkout %p deletes nothing", async (flags) => {
  const { dir, paths } = await sandbox(repo({ "in/a": "1", "in/gone": "1", "out/b": "1" }));
  git(dir, "sparse-checkout", "set", "--cone", ...flags, "in");
  write(dir, { "in/a": "2", "in/gone": null });
  expect(await contents(dir)).toEqual({ "in/a": "2" });
  expect(await paths()).toEqual(["in/a", "in/gone"]);
});
