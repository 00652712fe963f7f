// What does not come along or come back, and is said so.
import { expect, test } from "bun:test";
import { join } from "node:path";
import { resolveGitUrl } from "../../src/commands/shared/source.ts";
import { patchOf } from "../../src/workspace/changes/store.ts";
import { findBuilt } from "../../src/workspace/snapshot/dependencies.ts";
import { sourceWarnings } from "../../src/workspace/snapshot/source-warnings.ts";
import { commit, contents, git, lines, useFolders, write } from "./fixtures.ts";

const { folder, repo, snapshotOf, sandbox } = useFolders();

test("names the branches and stashes that hold other work, and no others", async () => {
  const source = repo({ a: "1" });
  commit(source, { a: "2" });
  const { dir, capture } = await sandbox(source);
  const work = (branch, start) => {
    git(dir, "checkout", "-qb", branch, start);
    commit(dir, { [branch]: "work" });
    git(dir, "checkout", "-q", "trunk");
  };
  git(dir, "branch", "idle", "trunk^");
  work("merged", "trunk");
  git(dir, "merge", "-q", "merged");
  work("squashed", "trunk");
  git(dir, "merge", "-q", "--squash", "squashed");
  commit(dir, {}, "Squash");
  expect((await capture()).leftOut).toMatchObject({ commits: [], stashes: 0 });

  work("fix/packed", "trunk");
  git(dir, "pack-refs", "--all");
  work("older", "idle");
  for (const a of ["3", "4"]) git(write(dir, { a }), "stash", "-q");
  expect((await capture()).leftOut).toMatchObject({ commits: [{ name: "fix/packed" }, { name: "older" }], stashes: 2 });
});

test.each(["", "apps/my web"])("git applies a subfolder's patch from %p", async (from) => {
  const top = repo({ "apps/my web/old": lines(), "apps/my web/a": "1\n", a: "1\n" });
  const source = join(top, "apps/my web");
  const { dir, snapshot, changes } = await sandbox(source);
  write(join(dir, snapshot.workdir), { old: null, new: lines(), a: "2\n", binary: Buffer.of(0, 1) });
  const patch = await Bun.readableStreamToBytes(patchOf(snapshot, await changes()));
  git(join(top, from), "apply", join(folder({ patch }), "patch"));
  expect(await contents(top)).toEqual(await contents(dir));
});

test("only empty submodules are warned of", async () => {
  const source = repo({ a: "1" });
  git(source, "submodule", "add", "-q", repo({ code: "1" }), "lib");
  commit(source, {});
  expect(await sourceWarnings(await snapshotOf(source))).toEqual([]);
  git(source, "submodule", "deinit", "-q", "lib");
  expect(await sourceWarnings(await snapshotOf(source))).toEqual([expect.stringContaining("sandbox: lib.")]);
});

test("a build is told from an install", () => {
  const installed = ["node_modules/a", "env/pyvenv.cfg", "vendor/bundle/a", ".bundle/config", "package-lock.json"];
  const paths = [...installed, "a.egg-info/a", "tools/node_modules/a", "dist/a.js", "version.txt"];
  const root = folder(Object.fromEntries(paths.map((path) => [path, ""])));
  const made = paths.map((path) => path.split("/")[0]);
  expect(findBuilt(root, made)).toEqual(["dist", "version.txt"]);
});

test("--git-url resolves paths, and leaves addresses alone", () => {
  const addresses = ["https://example.com/a.git", "git@example.com:a/b.git", "file:///a", "/a"];
  expect(addresses.map(resolveGitUrl)).toEqual(addresses);
  expect([".", "./a:b"].map(resolveGitUrl)).toEqual([process.cwd(), join(process.cwd(), "a:b")]);
});
