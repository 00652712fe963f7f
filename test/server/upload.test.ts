import { afterAll, beforeAll, expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pack } from "tar-stream";
import { targetOfRemoteChanges } from "../../src/client/remote-changes.ts";
import { chooseTarget } from "../../src/client/target.ts";
import { unpackUpload } from "../../src/workspace/snapshot/unpack-upload.ts";
import { useFakes } from "../cli/fake-server.ts";
import { type Client, type Server, startServer } from "./support.ts";

const fakes = useFakes();
let server: Server;
let alice: Client;
beforeAll(async () => {
  server = await startServer();
  alice = await server.client("alice");
});
afterAll(() => server[Symbol.asyncDispose]());

const read = (...path: string[]) => readFileSync(join(...path), "utf8");
const uploads = () => server.logs().filter((line) => /PUT.*\/v1\/sources\//.test(JSON.stringify(line))).length;

test("an upload gives the workspace that a local snapshot does, and its changes come back", async () => {
  const repo = await alice.repo({
    ".gitignore": "*.log\n.env\n",
    "a.txt": "one\n",
    "gone.txt": "x\n",
    "run.sh": "#!/bin/sh\n",
  });
  await alice.sh(
    `git tag -am First v1; git checkout -qb topic; git commit -q --allow-empty -m Second
     git config alias.private value; echo hook > .git/hooks/pre-commit
     echo two >> a.txt; rm gone.txt; echo new > "new é.txt"; ln -s a.txt link; echo x > junk.log; echo KEY=1 > .env
     head -c 3000000 /dev/urandom > big.bin`,
    repo,
  );
  const look = `find . -path ./.git -prune -o ! -type d -printf '%p %m %s %l\\n' | sort; cksum big.bin
    git log --format='%H %s %D'; git status --short; git config alias.private; test ! -e .git/hooks/pre-commit`;
  const flags = ["--from", repo, "--include", ".env"];
  const [box, local] = await Promise.all([alice.create(...flags), alice.create(...flags, "--local")]);
  const seen = await alice.exec(box, look);
  expect(seen).toBe((await alice.ok(["exec", "--local", local, "--", look])).stdout);
  expect(seen).toMatch(/\.env.*new é\.txt.*HEAD -> topic.*tag: v1/s);
  expect(seen).not.toMatch(/junk|\.\/gone|value/);

  await alice.exec(box, "echo three >> a.txt; git commit -qam Third; echo b > b.txt");
  expect((await alice.ok(["sandbox", "diff", box])).stdout).toContain("+three");
  await alice.ok(["sandbox", "apply", box]);
  expect([read(repo, "a.txt"), read(repo, "b.txt")]).toEqual(["one\ntwo\nthree\n", "b\n"]);
});

test("a subfolder's changes reach a branch, and another machine's clone but no other project", async () => {
  const repo = await alice.repo({ "app/a.txt": "one\n", "outside.txt": "x\n" });
  const box = await alice.create("--from", join(repo, "app"));
  expect(await alice.exec(box, "ls; echo two >> a.txt; git commit -qam Two")).toBe("a.txt\n");
  await alice.ok(["sandbox", "apply", box, "--branch", "result"]);
  expect(await alice.sh("git log --format=%s result; git show result:app/a.txt", repo)).toBe("Two\nStart\none\ntwo\n");

  const env = { TANGLE_HOME: join(alice.home, "another-machine") };
  await alice.sh(`git clone -q ${repo} clone`);
  for (const cwd of [alice.home, await alice.repo({ "app/a.txt": "one\n" })]) {
    const { exitCode, stderr } = await alice.tangle(["sandbox", "apply", box], { env, cwd });
    expect([exitCode, stderr]).toEqual([65, expect.stringContaining("--to")]);
  }
  await alice.ok(["sandbox", "apply", box], { env, cwd: join(alice.home, "clone") });
  expect([read(alice.home, "clone/app/a.txt"), read(repo, "app/a.txt")]).toEqual(["one\ntwo\n", "one\n"]);
});

test("a host's own idea of where changes belong is not followed", async () => {
  const target = chooseTarget({ baseUrl: server.url }, alice.env);
  const named = { sourcePath: alice.home, folderId: "../config.json" };
  await expect(targetOfRemoteChanges(target, named)).rejects.toThrow("not clear where");
  const origin = { commit: "a".repeat(40), prefix: "../" };
  await expect(targetOfRemoteChanges(target, { origin }, alice.home)).rejects.toThrow("outside the project");
});

test("one upload serves a fleet, with dependencies from set-up, and it is its owner's alone", async () => {
  const folder = alice.write("plain", { "a.txt": "one\n", "node_modules/mine/index.js": "" });
  const before = uploads();
  const setup = "mkdir -p node_modules/theirs; touch node_modules/theirs/index.js";
  await alice.ok(["fleet", "create", "--fleet-id", "three", "--count", "3", "--from", folder, "--setup", setup]);
  const { stdout } = await alice.ok(["fleet", "exec", "three", "--json", "--", "cat a.txt; ls node_modules"]);
  expect(JSON.parse(stdout).results.map(({ result }) => result.stdout)).toEqual(Array(3).fill("one\ntheirs\n"));
  expect(uploads() - before).toBe(1);

  const [path] = JSON.stringify(server.logs()).match(/\/v1\/sources\/[\da-f-]+/);
  const { key } = await server.createKey("bob");
  expect((await server.call(`GET ${path}`, { key: alice.key })).status).toBe(200);
  expect((await server.call(`GET ${path}`, { key })).status).toBe(404);
});

test("a prompt's work is checked on the server and applied here", async () => {
  const repo = await alice.repo();
  const prompt = [
    "agent",
    "prompt",
    "Hi",
    "--harness",
    "pi",
    "--from",
    repo,
    "--verify",
    "test -f README.md",
    "--allow-empty",
    "--apply",
  ];
  const { stderr } = await alice.ok(prompt);
  expect(stderr).toMatch(new RegExp(`Check passed.*apply to ${repo}`, "s"));
});

test("a keyed batch is rejoined after its source has changed, but not from another folder", async () => {
  const repo = await alice.repo();
  const run = (from: string) =>
    alice.tangle([..."batch run --json --task a=Hello --backend x=pi --idempotency-key once --from".split(" "), from]);
  const first = (await run(repo)).json;
  expect(first).toMatchObject({ totalSuccess: 1 });
  writeFileSync(join(repo, "README.md"), "changed\n");
  expect((await run(repo)).json.results).toEqual(first.results);
  expect((await run(await alice.repo())).json.error.code).toBe("CONFLICT");
});

function tarOf(manifest: object, entries = []) {
  const tar = pack();
  tar.entry({ name: "manifest.json" }, JSON.stringify({ included: [], ...manifest }));
  for (const { content = "", ...header } of entries) tar.entry(header, content);
  tar.finalize();
  return tar;
}
const link = (name: string, linkname: string) => ({ name, linkname, type: "symlink" });
const repository = (fields = {}) => ({ repository: { format: "sha1", prefix: "", tags: [], shallow: [], ...fields } });

test("a malformed upload is refused, and leaves nothing behind", async () => {
  const outside = fakes.folder();
  writeFileSync(join(outside, "secret"), "x");
  const id = `${"a".repeat(32)}-${"b".repeat(20)}`;
  const put = async (tar) => {
    const body = Buffer.concat(await Array.fromAsync(tar));
    const headers = { authorization: `Bearer ${alice.key}` };
    return (await fetch(`${server.url}/v1/sources/${id}`, { method: "PUT", headers, body })).json();
  };
  for (const [tar, reason] of [
    [[Buffer.alloc(2000, "not a tar")], "not valid"],
    [tarOf({}, [{ name: "files/../../up" }]), "outside the folder"],
    [tarOf({}, [link("files", outside)]), "not a folder"],
    [tarOf({}, [link("files/out", outside), { name: "files/out/new" }]), "through a link"],
    [tarOf({}, [{ name: "files/.git/config" }]), ".git"],
    [tarOf(repository({ branch: "refs/heads/../../config" })), "must be a branch"],
    [tarOf(repository({ prefix: "../" })), "inside the repository"],
    [tarOf(repository(), [link("history/a.pack", join(outside, "secret"))]), "not a pack"],
    [tarOf(repository(), [{ name: "history/a.pack", content: "junk" }]), "history is not valid"],
  ]) {
    expect(JSON.stringify((await put(tar)).error)).toContain(reason);
  }
  expect((await server.call(`GET /v1/sources/${id}`, { key: alice.key })).status).toBe(404);
  expect(await server.world.sh("find . -name manifest.json")).toBe("");
  expect(readdirSync(outside)).toEqual(["secret"]);

  await put(tarOf({ included: ["out/secret"] }, [link("files/out", outside)]));
  const made = await server.call("POST /v1/sandboxes", { key: alice.key, body: { source: { upload: id } } });
  expect(await alice.exec((await made.json()).id, "readlink out; test ! -e out/secret")).toBe(`${outside}\n`);
});

test("a server's smaller limit is what its user is told", async () => {
  await using small = await startServer({ flags: ["--max-upload", "1"] });
  const user = await small.client();
  const folder = user.write("large", { "big.txt": "x".repeat(20 * 2 ** 20) });
  const { exitCode, stderr } = await user.tangle(["sandbox", "create", "--from", folder]);
  expect([exitCode, stderr]).toEqual([65, expect.stringContaining("1 MiB")]);
});

test("the size limit holds as bytes arrive, and counts each hard link", async () => {
  const unpack = (tar, scratch = fakes.folder()) => unpackUpload(tar, scratch, new AbortController().signal, 100_000);
  const file = (name: string) => ({ name: `files/${name}`, content: "x".repeat(60_000) });
  expect((await unpack(tarOf({}, [file("a")]))).files).toHaveLength(1);
  const scratch = fakes.folder();
  await expect(unpack(tarOf({}, [file("a"), file("b"), file("c")]), scratch)).rejects.toThrow("too large");
  expect(existsSync(join(scratch, "upload/files/c"))).toBe(false);
  const twin = { name: "files/b", type: "link", linkname: "files/a" };
  await expect(unpack(tarOf({}, [file("a"), twin]))).rejects.toThrow("too large");
});
