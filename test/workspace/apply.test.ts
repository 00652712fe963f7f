import { expect, test } from "bun:test";
import * as fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { applyToWorkingTree } from "../../src/workspace/apply/working-tree.ts";
import { packRevisions } from "../../src/workspace/git/objects.ts";
import { runGit } from "../../src/workspace/git/run.ts";
import { ancestorsOf, onDisk } from "../../src/workspace/tree/paths.ts";
import { statAt } from "../../src/workspace/tree/walk.ts";
import { commit, contents, failure, git, lines, ODD_BYTE, read, useFolders, write } from "./fixtures.ts";

const { folder, home, repo, sandbox, undo } = useFolders();

async function refusal(source, attempt) {
  const before = await contents(source, { withGit: true });
  const { code, advice } = await failure(attempt());
  expect(await contents(source, { withGit: true })).toEqual(before);
  return [code, advice.details?.files];
}

test("commits and leftovers come back in one go, and the user's own file survives", async () => {
  const source = write(repo({ a: lines() }), { mine: "uncommitted" });
  const { dir, apply, branch } = await sandbox(source);
  commit(dir, { a: lines({ 1: "agent" }) }, "One");
  git(
    dir,
    "commit",
    "-q",
    "--allow-empty",
    "-m",
    "Two\n\nWhy.",
    "--author=Bo <bo@example.com>",
    "--date=1000000000 +0200",
  );
  write(dir, { left: "over" });
  write(source, { a: lines({ 18: "user" }) });
  fs.chmodSync(join(source, "a"), 0o600);
  const gitBefore = await contents(join(source, ".git"));

  expect(await apply()).toEqual({ files: ["a", "left"], rejected: [], notes: [] });
  expect(await contents(source)).toEqual({ a: lines({ 1: "agent", 18: "user" }), left: "over", mine: "uncommitted" });
  expect(fs.statSync(join(source, "a")).mode & 0o777).toBe(0o600);
  expect(await contents(join(source, ".git"))).toEqual(gitBefore);
  expect((await apply()).files).toEqual([]);

  expect(await branch("work")).toMatchObject({ commits: 3, notes: [] });
  expect(git(source, "ls-tree", "--name-only", "work")).toBe("a\nleft");
  expect(git(source, "log", "-1", "--date=raw", "--format=%an %ad %B", "work^")).toBe(
    "Tangle agent 1000000000 +0200 Two\n\nWhy.",
  );
  expect(await contents(join(source, ".git"))).toMatchObject(gitBefore);
  expect(git(source, "fsck", "--no-dangling")).toBe("");
});

test("from a clean source, the agent's commits are kept, merges included", async () => {
  const source = repo({ a: "1" });
  const { dir, branch } = await sandbox(source);
  git(dir, "checkout", "-qb", "side");
  commit(dir, { b: "1" });
  git(dir, "checkout", "-q", "trunk");
  commit(dir, { c: "1" });
  git(dir, "merge", "-q", "side", "-m", "Merge");
  expect(await branch("fix/x")).toMatchObject({ commits: 3, notes: [] });
  const history = ["log", "--graph", "--topo-order", "--format=%T %s"];
  expect(git(source, ...history, "fix/x")).toBe(git(dir, ...history));
  expect((await refusal(source, () => branch("trunk")))[0]).toBe("CONFLICT");
  expect((await failure(branch("fix"))).code).toBe("CONFLICT");
  for (const name of ["a b", "-f", "", "HEAD"]) expect((await failure(branch(name))).code).toBe("USAGE");
  expect((await failure(branch("x", { target: repo({ other: "" }) }))).advice.cause).toContain("lacks commit");
});

test("uncommitted work that the agent built on gets a commit of its own", async () => {
  const source = write(repo({ a: "1\n", b: "1\n" }), { a: "user\n", b: "unrelated\n" });
  const { dir, branch } = await sandbox(source);
  write(dir, { a: "user\nagent\n" });
  expect(await branch("work")).toMatchObject({ commits: 2, notes: [expect.stringContaining(": a.")] });
  expect(["work^:a", "work:a", "work:b"].map((name) => git(source, "show", name))).toEqual([
    "user",
    "user\nagent",
    "1",
  ]);
});

test("a conflict changes nothing and names every file", async () => {
  const source = repo({ ".gitignore": "*.log\n", text: "1", bin: "\0a", deleted: "1", "dir/a": "1", fine: "1" });
  const { dir, apply } = await sandbox(source);
  write(dir, { text: "agent", bin: "\0b", deleted: null, fine: "2", new: "agent", "under/x": "", dir: null });
  write(dir, { dir: "now a file" });
  write(source, { text: "user", bin: "\0c", deleted: "2", new: "user", under: "file", "dir/x.log": "" });
  expect(await refusal(source, apply)).toEqual([
    "APPLY_CONFLICT",
    ["bin", "deleted", "dir/x.log", "new", "text", "under"],
  ]);
});

test.each([
  ["kept", { a: lines({ 1: "first", 18: "user" }) }],
  ["reverted", { a: lines({ 18: "user" }), b: null, temp: null }],
])("a later result applies after the user %s the earlier one", async (_, userEdits) => {
  const source = repo({ a: lines() });
  const { dir, apply } = await sandbox(source);
  write(dir, { a: lines({ 1: "first" }), b: "first", temp: "x" });
  await apply();
  write(source, userEdits);
  write(dir, { a: lines({ 1: "second" }), b: "second", temp: null });
  await apply();
  expect(await contents(source)).toEqual({ a: lines({ 1: "second", 18: "user" }), b: "second" });
});

test("line endings follow .gitattributes both ways", async () => {
  const crlf = (edits) => lines(edits).replaceAll("\n", "\r\n");
  const source = repo({ ".gitattributes": "*.bat text eol=crlf\n", "a.bat": crlf(), raw: crlf() });
  const { dir, apply, changes } = await sandbox(source);
  write(dir, { "a.bat": crlf({ 1: "agent" }), raw: crlf({ 1: "agent" }) });
  write(source, { "a.bat": crlf({ 18: "user" }) });
  expect((await changes()).additions).toBe(2);
  await apply();
  expect([read(source, "a.bat"), read(source, "raw")]).toEqual([
    crlf({ 1: "agent", 18: "user" }),
    crlf({ 1: "agent" }),
  ]);
});

test.each([
  ["an absolute link", { x: { link: "/nowhere" } }],
  ["a link upward", { x: { link: "d/../../y" } }],
  ["a link into .git", { x: { link: ".GIT/hooks" } }],
  ["a chain", { "d/up": { link: ".." }, x: { link: "d/up/.." } }],
  ["a link by way of the user's own", { x: { link: "own/y" } }],
])("%s is refused", async (_, files) => {
  const source = repo({ "d/a": "1", own: { link: "../elsewhere" } });
  const { dir, apply, branch } = await sandbox(source);
  write(dir, { ...files, "d/a": "2" });
  expect(await refusal(source, apply)).toEqual(["UNSAFE_CHANGE", ["x"]]);
  expect(await refusal(source, () => branch("work"))).toEqual(["UNSAFE_CHANGE", ["x"]]);
});

test("nothing is written or deleted through a link of the user's", async () => {
  const [source, outside] = [repo({ "d/a": "1" }), folder({ a: "1" })];
  const { dir, apply } = await sandbox(source);
  write(dir, { "d/a": null, "d/new": "x" });
  write(source, { d: { link: outside } });
  expect(await refusal(source, apply)).toEqual(["UNSAFE_CHANGE", ["d/new"]]);
  expect(await contents(outside)).toEqual({ a: "1" });
});

test.each([".Git", "..", ".g\u200cit"])("the client itself refuses a path named %p", async (name) => {
  const source = repo({ a: "1" });
  const user = { gitDir: join(source, ".git") };
  const base = git(source, "rev-parse", "HEAD");
  const tree = await runGit(user, ["mktree"], `040000 tree ${git(source, "rev-parse", "HEAD^{tree}")}\t${name}\n`);
  const changes = { id: "chg", base, result: git(source, "commit-tree", "-p", base, "-m", "x", tree) };
  const attempt = () =>
    applyToWorkingTree({ changes, home, download: async () => packRevisions(user, [changes.result]), target: source });
  expect(await refusal(source, attempt)).toEqual(["UNSAFE_CHANGE", [`${name}/a`]]);
});

test("a name that is not UTF-8 survives", async () => {
  const source = folder();
  fs.writeFileSync(onDisk(source, `caf${ODD_BYTE}`), "1");
  const { dir, apply } = await sandbox(source);
  fs.renameSync(onDisk(dir, `caf${ODD_BYTE}`), onDisk(dir, `th${ODD_BYTE}`));
  await apply();
  expect(await contents(source)).toEqual({ [`th${ODD_BYTE}`]: "1" });
});

test("any edits come back as the same tree, and can be undone", async () => {
  const name = fc.constantFrom("a", "b", "-rf", "*", "new\nline", ':(top) é\\"');
  const path = fc.array(name, { minLength: 1, maxLength: 2 }).map((names) => names.join("/"));
  const content = fc.oneof(
    fc.constantFrom(null, lines(), { link: "a" }, { link: "b/c" }, { run: lines() }),
    fc.uint8Array(),
  );
  const edits = fc.array(fc.tuple(path, content), { maxLength: 8, size: "max" });
  const edit = (root, list) => {
    for (const [at, value] of list) {
      // A link named "a" or "b" could point at itself.
      if (value?.link && /(^|\/)[ab]$/.test(at)) continue;
      for (const parent of ancestorsOf(at)) if (!statAt(root, parent)?.isDirectory()) write(root, { [parent]: null });
      write(write(root, { [at]: null }), { [at]: value });
    }
    return root;
  };
  const roundTrip = fc.asyncProperty(edits, edits, edits, edits, async (committed, dirty, agentCommit, leftover) => {
    const source = edit(repo({}), committed);
    commit(source, {});
    const { dir, apply, branch } = await sandbox(edit(source, dirty));
    commit(edit(dir, agentCommit), {});
    edit(dir, leftover);
    const before = await contents(source);
    const { files } = await apply();
    expect(await contents(source)).toEqual(await contents(dir));
    expect((await apply()).files).toEqual([]);
    if (files.length > 0) await undo(source);
    expect(await contents(source)).toEqual(before);
    await apply();
    await branch("work");
    commit(source, {});
    const differing = git(source, "diff", "-z", "--name-only", "--no-renames", "HEAD", "work").split("\0");
    expect(files.filter((file) => differing.includes(file))).toEqual([]);
  });
  await fc.assert(roundTrip, { seed: 1, numRuns: 12 });
}, 120_000);
