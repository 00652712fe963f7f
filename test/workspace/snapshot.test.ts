import { expect, test } from "bun:test";
import * as fs from "node:fs";
import { join } from "node:path";
import { cloneSource } from "../../src/workspace/snapshot/clone.ts";
import { removeTree } from "../../src/workspace/tree/remove.ts";
import { commit, contents, failure, git, has, owner, read, useFolders, write } from "./fixtures.ts";

const { caller, folder, repo, snapshotOf, open, sandbox } = useFolders();
const accessTo = async (url) => ({ url, caller });
const names = async (root) => Object.keys(await contents(root)).sort();

test("brings HEAD's history and tags, and nothing else of the user's .git", async () => {
  const source = repo({ a: "1" });
  git(source, "tag", "-a", "v1", "-m", "One");
  git(source, "checkout", "-qb", "secret");
  const secret = commit(source, { secret: "x" });
  git(source, "tag", "hidden");
  git(source, "checkout", "-q", "trunk");
  const head = commit(source, { a: "2" });
  git(source, "remote", "add", "origin", "https://token@example.com/x");
  const before = await contents(source, { withGit: true });

  const { dir, snapshot } = await sandbox(source);
  expect(snapshot).toMatchObject({ base: head, origin: { commit: head, prefix: "" }, sourcePath: source });
  expect(git(dir, "status", "--short", "--branch")).toBe("## trunk");
  expect(git(dir, "tag")).toBe("v1");
  expect(git(dir, "fsck", "--strict")).toBe("");
  expect(() => git(dir, "cat-file", "-e", secret)).toThrow();
  expect(read(dir, ".git/config")).not.toContain("token");
  expect(await contents(source, { withGit: true })).toEqual(before);
});

test("uncommitted work stays uncommitted; ignored files come only when included", async () => {
  const source = repo({ ".gitignore": ".env\nbuild/\n*.log\n", a: "1", gone: "1" });
  write(source, {
    a: "2",
    gone: null,
    new: "n",
    ".env": "k",
    "build/x.js": "",
    "build/x.map": "",
    "z.log": "",
    "a.swp": "",
  });
  const HOME = folder({ ".config/git/ignore": "*.swp\n" });
  const { dir, snapshot, paths } = await sandbox(source, { include: [".env", "build/*.js"], caller: { HOME } });
  expect(await names(dir)).toEqual([".env", ".gitignore", "a", "build/x.js", "new"]);
  expect(git(dir, "rev-parse", "HEAD")).toBe(snapshot.origin.commit);
  expect(git(dir, "status", "--short")).toBe(" M a\n D gone\n?? new");
  write(dir, { ".env": "changed", ".gitignore": null });
  expect(await paths()).toEqual([".gitignore"]);
  expect((await failure(snapshotOf(source, { include: ["nope*"] }))).message).toContain("nope* matches nothing");
});

test("dependencies get a layer of their own, with or without a .gitignore", async () => {
  const source = repo({ "pkg/index.js": "", "php/.gitignore": "vendor\n", "test/node_modules/tracked.js": "" });
  const installed = [
    "env/pyvenv.cfg",
    "node_modules/a/i.js",
    "php/vendor/x.php",
    "pkg/node_modules/b/i.js",
    "vendor/bundle/g",
  ];
  write(source, Object.fromEntries(installed.map((path) => [path, ""])));
  const { snapshot, dir, paths } = await sandbox(source);
  expect(await names(join(snapshot.dependencyLayer, "workspace"))).toEqual(installed);
  expect(snapshot.base).toBe(snapshot.origin.commit);
  write(dir, {
    "x/node_modules/c.js": "",
    "__pycache__/a.pyc": "",
    "vendor/own.js": "",
    "test/node_modules/tracked.js": "2",
  });
  expect(await paths()).toEqual(["test/node_modules/tracked.js", "vendor/own.js"]);
});

test("a Python environment runs from the copy", async () => {
  const source = folder({ ".venv/pyvenv.cfg": "", ".venv/bin/python": { run: '#!/bin/sh\necho "$0"' } });
  const pth = ".venv/lib/python3.12/site-packages/app.pth";
  write(source, { ".venv/bin/pytest": { run: `#!${source}/.venv/bin/python\n` }, [pth]: `${source}/src\n` });
  const { dir } = await sandbox(source);
  expect(Bun.spawnSync([join(dir, ".venv/bin/pytest")]).stdout.toString()).toBe(`${dir}/.venv/bin/python\n`);
  expect(read(dir, pth)).toBe("../../../../src\n");
});

test("only the layer that changed is built again, and once for many callers", async () => {
  const source = write(repo({ a: "1" }), { "node_modules/a/i.js": "" });
  const [first, ...rest] = await Promise.all([1, 2, 3, 4].map(() => snapshotOf(source)));
  expect(rest).toEqual([first, first, first]);
  const edited = await snapshotOf(write(source, { a: "2", "node_modules/.cache/x": "" }));
  expect([edited.layers[0], edited.dependencyLayer]).toEqual([first.layers[0], first.dependencyLayer]);
  expect(edited.base).not.toBe(first.base);
  const installed = await snapshotOf(write(source, { "node_modules/b/i.js": "" }));
  expect(installed.layers).toEqual(edited.layers);
  expect(installed.dependencyLayer).not.toBe(edited.dependencyLayer);
});

function cloneOf(...flags) {
  const [origin, into] = [repo({ a: "old", "sub/a": "old" }), folder()];
  commit(origin, { a: "1", "sub/a": "1" });
  git(origin, "config", "uploadpack.allowFilter", "true");
  git(into, "clone", "-q", ...flags, `file://${origin}`, ".");
  return into;
}
const after = (root, ...args) => [git(root, ...args), root][1];

test.each([
  ["a shallow clone", () => cloneOf("--depth=1")],
  ["a blobless clone", () => cloneOf("--filter=blob:none")],
  ["a treeless clone", () => cloneOf("--filter=tree:0")],
  ["a sparse, blobless clone", () => cloneOf("--filter=blob:none", "--sparse")],
  ["a detached HEAD", () => after(repo({ a: "1" }), "checkout", "-q", "--detach")],
  ["a SHA-256 repository", () => repo({ a: "1" }, "--object-format=sha256")],
  ["a worktree", () => join(after(repo({ a: "1" }), "worktree", "add", "-q", "tree"), "tree")],
])("%s goes there and back", async (_, make) => {
  const source = make();
  const { dir, apply, branch } = await sandbox(source);
  expect(await contents(dir)).toEqual(await contents(source));
  expect(git(dir, "fsck")).toBe("");
  commit(dir, { a: "2" });
  write(dir, { b: "3" });
  expect(await branch("work")).toMatchObject({ commits: 2, notes: [] });
  expect(git(source, "diff", "--name-only", "--relative", "HEAD", "work")).toBe("a\nb");
  expect((await apply()).files).toEqual(["a", "b"]);
});

test.each([
  ["a plain folder", () => folder()],
  ["a repository with no commit", () => after(folder(), "init", "-q")],
  ["a folder that its repository ignores", () => join(repo({ ".gitignore": "tmp\n" }), "tmp")],
])("%s works, but has nothing to branch from", async (_, make) => {
  const source = write(make(), { ".gitignore": "*.log\n", a: "1", "x.log": "" });
  const { dir, snapshot, apply, branch } = await sandbox(source);
  expect(await names(dir)).toEqual([".gitignore", "a"]);
  expect(snapshot.origin).toBeUndefined();
  write(dir, { a: "2" });
  expect((await apply()).files).toEqual(["a"]);
  expect((await failure(branch("work"))).code).toBe("SOURCE_INVALID");
});

test("no source gives an empty workspace", async () => {
  const { dir, paths } = await sandbox(undefined);
  expect(await names(dir)).toEqual([]);
  commit(dir, { a: "1" });
  expect(await paths()).toEqual(["a"]);
});

test("the files of submodules and nested repositories are part of the work", async () => {
  const source = repo({ a: "1" });
  for (const name of ["lib", "absent"]) git(source, "submodule", "add", "-q", repo({ code: "1" }), name);
  commit(source, {});
  git(source, "submodule", "deinit", "-q", "absent");
  fs.renameSync(write(repo({ ".gitignore": "x\n" }), { x: "", y: "" }), join(source, "nested"));
  const { dir, apply, branch } = await sandbox(source);
  expect(await names(dir)).toEqual([".gitmodules", "a", "lib/code", "nested/.gitignore", "nested/y"]);
  expect(git(dir, "status", "--short")).toBe("?? nested/");
  write(dir, { a: "2", "lib/code": "2" });
  expect(await branch("work")).toMatchObject({ notes: [expect.stringContaining("lib/code")], partial: true });
  expect(git(source, "diff", "--name-only", "HEAD", "work")).toBe("a");
  expect((await apply()).files).toEqual(["a", "lib/code"]);
});

test("refuses what is no project, and never copies its own state", async () => {
  for (const source of ["/", caller.HOME, join(folder(), "missing"), join(folder({ file: "" }), "file")]) {
    expect((await failure(snapshotOf(source))).code).toBe("SOURCE_INVALID");
  }
  const source = repo({ a: "1" });
  const options = { home: join(source, "state"), include: ["*"] };
  await snapshotOf(source, options);
  expect(await names((await sandbox(source, options)).dir)).toEqual(["a"]);
});

test("says how to install git", async () => {
  const { PATH } = process.env;
  process.env.PATH = folder();
  const error = await failure(snapshotOf(folder())).finally(() => Object.assign(process.env, { PATH }));
  expect(error).toMatchObject({ code: "RUNTIME_UNAVAILABLE", advice: { fix: expect.stringContaining("install") } });
});

test("layers belong to the owner", async () => {
  const source = write(repo({ "a/b": "1" }), { new: "", "node_modules/a/i.js": "" });
  const { layers, dependencyLayer } = await snapshotOf(source, { owner });
  const workspaces = [...layers, dependencyLayer].map((layer) => join(layer, "workspace"));
  expect(Bun.spawnSync(["find", ...workspaces, "!", "-user", `${owner.uid}`]).stdout.toString()).toBe("");
});

test("a cancelled snapshot leaves no draft, and does not fail its twin", async () => {
  const [home, source, controller] = [folder(), repo({ a: "1" }), new AbortController()];
  const cancelled = failure(snapshotOf(source, { home, signal: controller.signal }));
  while (!has(home, "layers")) await Bun.sleep(1);
  const twin = snapshotOf(source, { home });
  controller.abort(new Error("stop"));
  expect((await cancelled).message).toBe("stop");
  expect((await twin).layers).toHaveLength(fs.readdirSync(join(home, "layers")).length);
});

test("clones a branch, a tag, a commit or another ref", async () => {
  const origin = repo({ a: "first" });
  const first = git(origin, "rev-parse", "HEAD");
  git(origin, "tag", "v1");
  git(origin, "branch", "old");
  git(origin, "update-ref", "refs/pull/1/head", first);
  commit(origin, { a: "second" });
  for (const ref of [undefined, "old", "v1", first, first.slice(0, 8), "refs/pull/1/head"]) {
    const into = folder();
    await cloneSource({ url: origin, ref, depth: 1, into, accessTo });
    const snapshot = await snapshotOf(into, { ephemeral: true });
    await removeTree(into);
    expect(snapshot.sourcePath).toBeUndefined();
    expect(git((await open(snapshot)).dir, "show", "HEAD:a")).toBe(ref ? "first" : "second");
  }
});

test("a clone refuses options and commands, and hides credentials", async () => {
  const server = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response("", { status: 401 }) });
  const origin = repo({ a: "1" });
  for (const request of [
    { url: "--upload-pack=false" },
    { url: "ext::false" },
    { url: origin, ref: "--upload-pack=false" },
    { url: origin, ref: "missing" },
    { url: `http://ada:hunter2@127.0.0.1:${server.port}/x.git` },
  ]) {
    const error = await failure(cloneSource({ ...request, into: folder(), accessTo }));
    expect(error.code).toBe("SOURCE_INVALID");
    expect(JSON.stringify(error.toWire())).not.toContain("hunter2");
  }
  await server.stop();
});
