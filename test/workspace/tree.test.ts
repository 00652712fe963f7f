import { expect, test } from "bun:test";
import * as fs from "node:fs";
import { join } from "node:path";
import { pack } from "tar-stream";
import { packTree, unpackTree } from "../../src/workspace/tree/archive.ts";
import { copyTree } from "../../src/workspace/tree/copy.ts";
import { onDisk } from "../../src/workspace/tree/paths.ts";
import { contents, failure, has, ODD_BYTE, owner, useFolders } from "./fixtures.ts";

const { folder } = useFolders();

function sample() {
  const root = folder({
    "bin/run": { run: "#!/bin/sh" },
    "-odd/a\nb*[é]": "odd",
    [`${"long/".repeat(60)}file`]: "deep",
    big: Buffer.alloc(3_000_001, "abc"),
    empty: "",
    link: { link: "/nowhere" },
    "locked/file": "kept",
  });
  fs.writeFileSync(onDisk(root, `latin${ODD_BYTE}`), "not UTF-8");
  fs.utimesSync(join(root, "big"), 1e9, 1e9);
  fs.chmodSync(join(root, "locked"), 0o555);
  Bun.spawnSync(["mkfifo", join(root, "pipe")]);
  return root;
}

function tarOf(...entries) {
  const tar = pack();
  for (const entry of entries) tar.entry(entry, entry.type ? undefined : "data");
  tar.finalize();
  return tar;
}

test.each([
  ["a copy", copyTree],
  ["an archive", (from, to, options) => unpackTree(packTree(from, ["."]), to, options)],
])("%s keeps names, modes, times and links, and merges into what is there", async (_, transfer) => {
  const [from, to] = [sample(), folder({ "bin/other": "stays", empty: "replaced" })];
  await transfer(from, to, { owner });
  expect(await contents(to)).toEqual({ ...(await contents(from)), "bin/other": "stays" });
  expect(fs.statSync(join(to, "big")).mtimeMs).toBe(1e12);
  expect(fs.statSync(join(to, "locked")).mode & 0o777).toBe(0o555);
  expect(has(to, "pipe")).toBe(false);
  for (const path of ["link", "bin", "big"]) expect(fs.lstatSync(join(to, path)).uid).toBe(owner.uid);
});

test("a copy takes only the paths named, and never writes through a link", async () => {
  const outside = folder();
  const to = folder({ a: { link: outside } });
  await copyTree(folder({ "a/b/c": "1", "a/d": "2" }), to, { paths: ["a/b", "gone"] });
  expect(await contents(to)).toEqual({ "a/b/c": "1" });
  expect(await contents(outside)).toEqual({});
});

test("an archive cannot write outside its root", async () => {
  const outside = folder({ secret: "mine" });
  const link = { name: "out", type: "symlink", linkname: outside };
  for (const entries of [
    [{ name: "../escape" }],
    [{ name: join(outside, "absolute") }],
    [link, { name: "out/secret" }],
    [link, { name: "out", type: "directory" }],
    [{ name: "out/a" }, link, { name: "out/secret" }],
    [link, { name: "hard", type: "link", linkname: "out/secret" }],
  ]) {
    expect((await failure(unpackTree(tarOf(...entries), folder()))).code).toBe("UNSAFE_CHANGE");
  }
  await unpackTree(tarOf({ ...link, linkname: join(outside, "secret") }, { name: "out" }), folder());
  expect(await contents(outside)).toEqual({ secret: "mine" });
});

test("an archive makes no setuid file and no device", async () => {
  const to = folder();
  await unpackTree(tarOf({ name: "dev", type: "character-device" }, { name: "su", mode: 0o6755 }), to);
  expect(fs.readdirSync(to)).toEqual(["su"]);
  expect(fs.statSync(join(to, "su")).mode & 0o7777).toBe(0o755);
});

test("a stream that breaks fails the unpacking", async () => {
  async function* broken() {
    for await (const chunk of packTree(sample(), ["big"])) {
      yield chunk;
      throw new Error("channel closed");
    }
  }
  expect((await failure(unpackTree(broken(), folder()))).message).toBe("channel closed");
});

test("an ordinary user can remove locked folders", async () => {
  const root = folder({ "tree/a/b/file": "x" });
  const script = `import { chmodSync } from "node:fs";
    import { chownTree } from "${import.meta.dir}/../../src/workspace/tree/copy.ts";
    import { removeTree } from "${import.meta.dir}/../../src/workspace/tree/remove.ts";
    if (process.getuid() === 0) {
      chmodSync("..", 0o755);
      await chownTree(".", { uid: 4321, gid: 4321 });
      process.setuid(4321);
    }
    for (const [path, mode] of [["tree/a/b", 0o555], ["tree/a", 0], ["tree", 0]]) chmodSync(path, mode);
    await removeTree(process.cwd() + "/tree");`;
  expect(Bun.spawnSync([process.execPath, "-e", script], { cwd: root }).stderr.toString()).toBe("");
  expect(fs.readdirSync(root)).toEqual([]);
});
