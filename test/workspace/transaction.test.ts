import { afterEach, expect, mock, spyOn, test } from "bun:test";
import * as fs from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { spliceEdits } from "../../src/workspace/apply/merge.ts";
import { StagingFolder } from "../../src/workspace/apply/staging-folder.ts";
import * as system from "../../src/workspace/apply/system-calls.ts";
import { commit, contents, failure, git, has, lines, read, useFolders, write } from "./fixtures.ts";

const { folder, repo, sandbox, undo } = useFolders();
const { swapAll } = StagingFolder.prototype;
afterEach(() => mock.restore());

/** Wraps the next replacement of files. */
function duringSwap(around) {
  spyOn(StagingFolder.prototype, "swapAll").mockImplementationOnce(function (swaps, modes) {
    around((count) => swapAll.call(this, swaps.slice(0, count), modes));
  });
}

/** Stops as a kill would: after `count` files, and with no chance to put anything back. */
async function interrupt(count, command, around = (swap) => swap()) {
  duringSwap((swap) => around(() => swap(count)));
  const spies = ["outcomeOf", "removeEmptied"].map((name) =>
    spyOn(StagingFolder.prototype, name).mockImplementation(() => {
      throw new Error("killed");
    }),
  );
  expect((await failure(command())).message).toContain("stopped part of the way");
  for (const spy of spies) spy.mockRestore();
}

async function threeEdits() {
  const source = repo({ a: lines(), b: lines(), c: lines() });
  const box = await sandbox(source);
  const edited = lines({ 1: "agent" });
  write(box.dir, { a: edited, b: edited, c: edited });
  return { source, ...box, before: await contents(source), after: { a: edited, b: edited, c: edited } };
}

/** A writer that opened the file before it was replaced, and writes after. */
const lateWrite = (path, flags, text) => (swap) => {
  const fd = fs.openSync(path, flags);
  swap();
  fs.writeSync(fd, text);
  fs.closeSync(fd);
};

test.each(["exchanges", "only renames"])("saves during an apply are merged, on a disk that %s", async (disk) => {
  if (disk !== "exchanges")
    for (const name of ["exchange", "renameIfAbsent"]) spyOn(system, name).mockReturnValue(false);
  const { source, dir, apply, after } = await threeEdits();
  write(dir, { new: "agent" });
  duringSwap((swap) => {
    fs.appendFileSync(join(source, "a"), "just before\n");
    lateWrite(join(source, "b"), "a", "in the instant\n")(swap);
    fs.appendFileSync(join(source, "b"), "just after\n");
  });
  await apply();
  const [a, b] = ["just before\n", "in the instant\njust after\n"];
  expect(await contents(source)).toEqual({ a: after.a + a, b: after.b + b, c: after.c, new: "agent" });
  await undo(source);
  expect(await contents(source)).toEqual({ a: lines() + a, b: lines() + b, c: lines() });
});

test("a save that conflicts at the last instant is kept, and the other files are put back", async () => {
  const { source, dir, apply, before } = await threeEdits();
  write(dir, { "made/new": "x", c: null });
  duringSwap(lateWrite(join(source, "b"), "r+", lines({ 1: "user's own" })));
  expect((await failure(apply())).advice.details.files).toEqual(["b"]);
  expect(await contents(source)).toEqual({ ...before, b: lines({ 1: "user's own" }) });
  expect(has(source, "made")).toBe(false);
  expect((await failure(undo(source))).code).toBe("NOT_FOUND");
});

test("a file that is saved as it is deleted, or made as the agent's is, stays the user's", async () => {
  const { source, dir, apply, before } = await threeEdits();
  write(dir, { c: null, new: "agent" });
  duringSwap((swap) => {
    write(source, { new: "user" });
    lateWrite(join(source, "c"), "a", "saved\n")(swap);
  });
  expect((await failure(apply())).advice.details.files).toEqual(["c", "new"]);
  expect(await contents(source)).toEqual({ ...before, c: `${lines()}saved\n`, new: "user" });
});

test("a file that another program holds open for writing is refused", async () => {
  const { source, apply, before } = await threeEdits();
  const fd = fs.openSync(join(source, "b"), "a");
  expect((await failure(apply())).advice.details).toEqual({ reason: "file-in-use", files: ["b"] });
  fs.closeSync(fd);
  expect(await contents(source)).toEqual(before);
});

test("an interrupted apply is finished by the next, of any result, with the save that it displaced", async () => {
  const { source, apply, after } = await threeEdits();
  const other = await sandbox(source);
  write(other.dir, { other: "work" });
  await interrupt(1, apply, lateWrite(join(source, "a"), "a", "displaced\n"));
  expect(git(source, "status", "--short")).toBe(" M a");
  fs.appendFileSync(join(source, "a"), "hours later\n");
  expect(await other.apply()).toMatchObject({ files: ["other"], notes: [expect.stringContaining("finished")] });
  expect(await contents(source)).toEqual({ ...after, a: `${after.a}displaced\nhours later\n`, other: "work" });
});

test.each(["is there", "was cleaned away"])("an interrupted apply is undone when its stage %s", async (stage) => {
  const { source, apply, before } = await threeEdits();
  await interrupt(2, apply);
  if (stage !== "is there") git(source, "clean", "-fdxq");
  write(source, { c: lines({ 1: "mine" }) });
  expect((await failure(apply())).advice).toMatchObject({ fix: "tangle undo", details: { files: ["c"] } });
  expect((await undo(source)).files).toEqual(["a", "b"]);
  expect(await contents(source)).toEqual({ ...before, c: lines({ 1: "mine" }) });
});

test("an interrupted apply that the user cleared away is not half finished", async () => {
  const { source, apply, before, after } = await threeEdits();
  const other = await sandbox(source);
  write(other.dir, { other: "work" });
  await interrupt(1, apply);
  git(source, "checkout", ".");
  await other.apply();
  expect(await contents(source)).toEqual({ ...before, other: "work" });
  await interrupt(1, apply);
  git(source, "checkout", ".");
  expect(await apply()).toMatchObject({ files: ["a", "b", "c"], rejected: [] });
  expect(await contents(source)).toEqual({ ...after, other: "work" });
});

test("undo on a branch that never had the changes says so, and works back on the one that has", async () => {
  const { source, apply, before } = await threeEdits();
  git(source, "checkout", "-qb", "work");
  await apply();
  commit(source, {});
  git(source, "checkout", "-q", "trunk");
  expect((await failure(undo(source))).advice.details).toEqual({ reason: "not-in-files" });
  git(source, "checkout", "-q", "work");
  await undo(source);
  expect(await contents(source)).toEqual(before);
});

test("an interrupted undo is finished by the next, which goes no further back", async () => {
  const { source, apply, before } = await threeEdits();
  const first = await sandbox(source);
  write(first.dir, { first: "kept" });
  await first.apply();
  await apply();
  await interrupt(1, () => undo(source));
  await undo(source);
  expect(await contents(source)).toEqual({ ...before, first: "kept" });
  await undo(source);
  expect(await contents(source)).toEqual(before);
});

test("undo brings back exact bytes, access and folders, and keeps later edits", async () => {
  const source = repo({ ".gitattributes": "* text=auto\n", crlf: lines(), "private/key": "1", "sub/a": lines() });
  write(source, { crlf: lines().replaceAll("\n", "\r\n") });
  const { dir, apply } = await sandbox(source);
  fs.chmodSync(join(source, "private/key"), 0o600);
  fs.chmodSync(join(source, "private"), 0o700);
  fs.mkdirSync(join(source, "empty"));
  write(dir, { crlf: lines({ 1: "x" }), private: null, "sub/a": lines({ 1: "x" }), "empty/x": "", "made/deep/x": "" });
  const before = await contents(source);
  await apply();
  write(source, { "sub/a": lines({ 1: "x", 18: "since" }) });
  await undo(join(source, "sub"));
  expect(await contents(source)).toEqual({ ...before, "sub/a": lines({ 18: "since" }) });
  expect(["private", "private/key"].map((path) => fs.statSync(join(source, path)).mode & 0o777)).toEqual([
    0o700, 0o600,
  ]);
  expect([has(source, "empty"), has(source, "made")]).toEqual([true, false]);
});

test("undo writes nothing on a conflict, and saves work whose sandbox is gone", async () => {
  const { source, dir, apply, before, after } = await threeEdits();
  write(dir, { new: "agent" });
  await apply();
  write(source, { a: lines({ 1: "mine" }), new: "edited" });
  const edited = await contents(source);
  expect((await failure(undo(source))).advice.details.files).toEqual(["a", "new"]);
  expect(await contents(source)).toEqual(edited);

  write(source, { a: after.a, new: "agent" });
  const { patch } = await undo(source, { markUnapplied: async () => false });
  expect(await contents(source)).toEqual(before);
  git(source, "apply", patch);
  expect(await contents(source)).toEqual({ ...after, new: "agent" });
});

test("what the user took out of an earlier result stays out, and is named", async () => {
  const source = repo({ a: lines(), b: lines(), gone: "1" });
  const { dir, apply } = await sandbox(source);
  write(dir, { a: lines({ 1: "kept", 10: "rejected" }), b: lines({ 1: "rejected" }), new: "rejected", gone: null });
  await apply();
  write(source, { a: lines({ 1: "kept" }), b: lines(), new: null, gone: "1" });
  const rejected = ["a", "b", "gone", "new"];
  expect(await apply()).toMatchObject({ files: [], rejected });

  write(dir, { a: lines({ 1: "better", 10: "reworked" }), b: lines({ 1: "rejected", 18: "later" }), new: "reworked" });
  const onApplied = mock();
  expect(await apply({ onApplied })).toMatchObject({ files: ["a", "b"], rejected });
  expect(onApplied).not.toHaveBeenCalled();
  expect(await contents(source)).toEqual({ a: lines({ 1: "better" }), b: lines({ 18: "later" }), gone: "1" });
  expect((await apply({ withRejected: true })).rejected).toEqual([]);
  expect(await contents(source)).toEqual(await contents(dir));
});

test.each([
  ["merge", ["merge", "side"]],
  ["rebase", ["rebase", "side"]],
  ["cherry-pick", ["cherry-pick", "side"]],
])("apply and undo wait for the user's %s, in a linked worktree too", async (name, args) => {
  const main = repo({ a: lines(), clash: "1" });
  const source = join(folder(), "linked");
  git(main, "checkout", "-qb", "side");
  commit(main, { clash: "2" });
  git(main, "worktree", "add", "-q", source, "trunk");
  commit(source, { clash: "3" });
  const { dir, apply } = await sandbox(source);
  write(dir, { new: "agent" });
  expect(() => git(source, ...args)).toThrow();
  expect(await failure(apply())).toMatchObject({ code: "APPLY_REFUSED", message: expect.stringContaining(name) });
  expect(has(source, "new")).toBe(false);
  await apply({ force: true });
  expect((await failure(undo(source))).code).toBe("APPLY_REFUSED");
  expect(read(source, "new")).toBe("agent");
});

test("a folder that is another project is refused, and a copy with no history is not", async () => {
  const files = { "README.md": "ours", "package.json": "{}", "src/a.js": "a" };
  const source = repo(files);
  const { dir, apply } = await sandbox(source);
  write(dir, { new: "agent" });
  const lookalike = repo({ "README.md": "theirs", "package.json": "{ }", "src/a.js": "b" });
  for (const target of [lookalike, folder(), join(source, "src")]) {
    expect((await failure(apply({ target }))).advice.details).toEqual({ reason: "other-project" });
    expect(has(target, "new")).toBe(false);
  }
  const squashed = repo({ ...files, "README.md": "edited" });
  for (const target of [folder(files), squashed]) expect((await apply({ target })).files).toEqual(["new"]);
  expect((await apply({ target: lookalike, force: true })).files).toEqual(["new"]);
});

test("a merge without git gives what git gives", () => {
  const scratch = folder();
  const line = fc.constantFrom("a\n", "b\n", "c\n", "ab\n", "\n", "d\n", "e\n");
  const edit = fc.tuple(fc.nat(14), fc.nat(2), fc.array(line, { maxLength: 2 }));
  let spliced = 0;
  const agrees = fc.property(fc.array(line, { minLength: 8, maxLength: 14 }), edit, edit, (start, ...edits) => {
    const [ours, theirs] = edits.map(([at, count, added]) => start.toSpliced(at, count, ...added).join(""));
    const merged = spliceEdits(Buffer.from(start.join("")), Buffer.from(ours), Buffer.from(theirs));
    if (!merged) return;
    spliced++;
    write(scratch, { ours, start: start.join(""), theirs });
    git(scratch, "merge-file", "ours", "start", "theirs");
    expect(merged.toString()).toBe(read(scratch, "ours"));
  });
  fc.assert(agrees, { seed: 1, numRuns: 300 });
  expect(spliced).toBeGreaterThan(50);
});
