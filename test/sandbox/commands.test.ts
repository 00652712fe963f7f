// fs, search, run, git and process, in one sandbox.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync, readlinkSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { engineSocket } from "../../src/base/local-engine.ts";
import { createWorld, processesWith, uniqueSeconds, until } from "../support/world.ts";

const world = createWorld();
let box: string;

beforeAll(async () => {
  const repo = await world.repo({ ".gitignore": "out/\n*.log\n", "src/a.ts": "one\n  Needle\n", "b.md": "needle\n" });
  box = await world.create("--from", repo);
});
afterAll(() => world[Symbol.asyncDispose]());

const words = (command: string, rest: string[]) => [...command.split(" "), box, ...rest];
const tangle = (command: string, ...rest: string[]) => world.tangle(words(command, rest));
const ok = (command: string, ...rest: string[]) => world.ok(words(command, rest));
const json = async (command: string, ...rest: string[]) => (await ok(command, ...rest, "--json")).json;
const linesOf = (text: string) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
const sha256 = (bytes: string | Uint8Array) => Bun.SHA256.hash(bytes, "hex");
const local = (path: string) => join(world.home, path);

async function api(route: string, body?: unknown) {
  const [method, path] = route.split(" ");
  const init = {
    unix: engineSocket(world.tangleHome),
    method,
    body: typeof body === "string" ? body : JSON.stringify(body),
  };
  const response = await fetch(`http://engine/v1/sandboxes/${box}/runtime/${path}`, init);
  return { status: response.status, ...(await response.json()) };
}

test("git reads and changes the repository, and takes no word for an option", async () => {
  await world.exec(
    box,
    "echo more >> b.md; echo new > 'a $(b).txt'; git init -q --bare /tmp/up; git remote add origin /tmp/up",
  );
  await ok("git checkout", "work", "-b");
  await ok("git add", "a $(b).txt");
  expect(await json("git status")).toMatchObject({
    branch: "work",
    isDirty: true,
    staged: ["a $(b).txt"],
    modified: ["b.md"],
    untracked: [],
  });
  expect(await json("git diff")).toMatchObject({
    files: [
      { path: "a $(b).txt", status: "added", additions: 1 },
      { path: "b.md", status: "modified" },
    ],
    additions: 2,
    raw: expect.stringMatching(/^diff --git.*\+more\n$/s),
  });
  expect((await tangle("git checkout", "b.md")).exitCode).toBe(1);
  expect((await tangle("git diff", "--ref=--output=x")).exitCode).toBe(64);
  const commit = await json("git commit", "-m", "Add `it`\n\nWhy");
  await ok("git push");
  expect(await json("git log", "-n", "5")).toMatchObject([
    { sha: commit.sha, message: "Add `it`\n\nWhy" },
    { author: "User" },
  ]);
  await ok("git commit", "-m", "Other", "--amend");
  expect(await json("git status")).toMatchObject({ ahead: 1, behind: 1, modified: ["b.md"] });
  expect((await tangle("git push")).stderr).toContain("rejected");
  await ok("git push", "--force");
  await world.exec(box, "git checkout -q b.md; git reset -q --hard HEAD^");
  await ok("git pull", "--rebase");
  expect((await ok("git log")).stdout).toContain("Other");
  expect(await json("git branches")).toMatchObject([
    { name: "main", current: false },
    { name: "work", current: true, upstream: "origin/work" },
  ]);
});

test("search gives columns, leaves out what git ignores, and outlasts a pattern that never ends", async () => {
  await world.exec(
    box,
    "mkdir out; echo needle | tee out/x src/x.log; yes $(printf a%.0s $(seq 999))xb | head -1000 > /tmp/long",
  );
  expect((await ok("search", "needle", "-i")).stdout).toBe("b.md:1:1: needle\nsrc/a.ts:2:3:   Needle\n");
  expect(linesOf((await ok("search", "e", "-g", "*.ts", "-n", "1", "--json")).stdout)).toEqual([
    { path: "src/a.ts", line: 1, column: 3, text: "one" },
  ]);
  expect((await ok("search", "needle", "-i", "-g", "!src")).stdout).toBe("b.md:1:1: needle\n");
  expect((await ok("search", "needle", "--path", "out")).stdout).toBe("out/x:1:1: needle\n");
  for (const pattern of ["^\\p{L}+$", "^[[:alpha:]]+$"])
    expect((await ok("search", pattern, "-ig", "*.md")).stdout).toContain("b.md:1:1: needle\n");
  expect((await tangle("search", "(", "--json")).json.error.code).toBe("VALIDATION_ERROR");
  const endless = await tangle("search", "(a*)(a*)(a*)\\3\\2\\1b", "--path", "/tmp/long", "-t", "500", "--json");
  expect(endless.json.error.code).toBe("TIMEOUT");
  expect(await world.exec(box, "echo alive")).toBe("alive\n");
});

test("files and folders go in and come out whole", async () => {
  const bytes = randomBytes(9 * 2 ** 20);
  writeFileSync(local("big.bin"), bytes, { mode: 0o755 });
  await ok("fs mkdir", "in/a 100%", "-p");
  expect(await json("fs upload", "big.bin", "in/a 100%")).toMatchObject({
    success: true,
    remotePath: expect.stringMatching(/in\/a 100%\/big.bin$/),
    size: bytes.length,
  });
  expect(await json("fs stat", "in/a 100%/big.bin")).toMatchObject({ type: "file", size: bytes.length, mode: 0o755 });
  await ok("fs download", "in/a 100%/big.bin", "back/");
  expect([sha256(readFileSync(local("back/big.bin"))), statSync(local("back/big.bin")).mode & 0o100]).toEqual([
    sha256(bytes),
    0o100,
  ]);
  expect(sha256((await ok("fs cat", "in/a 100%/big.bin")).bytes)).toBe(sha256(bytes));

  world.write("tree", { ".hidden": "", "a 100%/deep/x": "x\n" });
  await ok("fs upload", "tree", "in");
  expect((await ok("fs ls", "in/a 100%")).stdout).toBe("big.bin\ndeep/\n");
  expect(await json("fs ls", "in", "-a")).toMatchObject([{ name: ".hidden" }, { name: "a 100%", isDir: true }]);
  await ok("exec", "--", "mkdir latin; touch latin/$'caf\\xe9'");
  expect((await ok("fs ls", "latin")).stdout).toBe("caf\ufffd\n");
  expect(await json("fs cat", "in/a 100%/deep/x")).toEqual({ path: "in/a 100%/deep/x", content: "x\n" });

  await world.exec(box, `ln -s ${local("outside")} in/link; git init -q in; mkfifo in/pipe`);
  writeFileSync(local("outside"), "mine");
  expect(await json("fs download", "in", "copy")).toMatchObject({ leftOut: [".git"] });
  expect([readdirSync(local("copy")).sort(), readlinkSync(local("copy/link"))]).toEqual([
    [".hidden", "a 100%", "link"],
    local("outside"),
  ]);
  await ok("fs download", "b.md", "copy/link");
  expect(readFileSync(local("outside"), "utf8")).toBe("mine");
  expect((await tangle("fs download", "in", "copy")).stderr).toContain("not a new or empty folder");
  expect((await tangle("fs cat", "in/pipe")).stderr).toContain("not a regular file");

  for (const refused of [["in"], [".", "-r"], ["..", "-r"], ["~", "-r"]])
    expect((await tangle("fs rm", ...refused)).exitCode).toBe(64);
  expect(await json("fs rm", "in", "-r")).toEqual({ success: true, path: "in", deleted: true });
  expect([(await tangle("fs exists", "in")).exitCode, await json("fs exists", "in")]).toEqual([
    1,
    { path: "in", exists: false },
  ]);
});

test("an upload that is cut, wrong or stale replaces nothing", async () => {
  await world.exec(box, "mkdir up; printf old > up/f");
  const begin = async (fields = {}) =>
    `fs/upload-session/${(await api("POST fs/upload-session", { path: "up/f", ...fields })).data.uploadId}`;
  const wrong = await begin({ sha256: sha256("whole") });
  await api(`PUT ${wrong}/parts/0`, "who");
  expect((await api(`POST ${wrong}/commit`)).status).toBe(409);
  const abandoned = await begin();
  await api(`PUT ${abandoned}/parts/0`, "who");
  await api(`DELETE ${abandoned}`);
  const folder = await begin({ path: "up", archive: true, sha256: sha256("other") });
  await api(`PUT ${folder}/parts/0`, await world.sh("echo new > f; tar c f"));
  expect((await api(`POST ${folder}/commit`)).status).toBe(409);
  await until(async () => (await world.exec(box, "ls -A up; cat up/f")) === "f\nold");

  const good = await begin({ totalBytes: 5 });
  const statuses = [];
  for (const [n, part] of [
    [1, "who"],
    [1, "who"],
    [3, "?"],
    [2, "le"],
  ])
    statuses.push((await api(`PUT ${good}/parts/${n}`, part)).status);
  expect(statuses).toEqual([200, 200, 409, 200]);
  expect((await api(`POST ${good}/commit`)).data.sha256).toBe(sha256("whole"));

  const { hash } = (await api("POST files/read", { path: "up/f" })).data;
  const writes = await Promise.all(
    ["a", "b"].map((content) => api("POST files/write", { path: "up/f", content, expectedHash: hash })),
  );
  expect(writes.map(({ status }) => status).sort()).toEqual([200, 409]);
});

test("run keeps a session's state, and takes the code's exit code", async () => {
  world.write(".", { "set.py": "x = 20\nprint('set')\nx + 1\n", "fail.sh": "echo no >&2; exit 3\n" });
  expect((await ok("run", "set.py", "-s", "one", "-t", "0")).stdout).toBe("set\n21\n");
  const again = await world.ok(["run", box, "-", "-l", "python", "-s", "one", "--json"], { stdin: "print(x)" });
  expect(again.json).toMatchObject({ exitCode: 0, stdout: "20\n", savedImages: [] });
  expect(await tangle("run", "fail.sh", "--no-save-images")).toMatchObject({
    exitCode: 3,
    stderr: expect.stringContaining("no\n"),
  });
  expect((await tangle("run")).stderr).toContain("--lang");
});

test("the API spawns a program once, with only its own words, and drives a terminal", async () => {
  const request = {
    executable: "sh",
    args: ["-c", 'cat; echo "$0 $A $HOME"; exit 2', "$(x)"],
    env: { A: "a" },
    inheritEnv: false,
    stdin: "in ",
    blocking: true,
    idempotencyKey: "k",
  };
  const [first, second] = await Promise.all([api("POST process/spawn", request), api("POST process/spawn", request)]);
  expect(first).toMatchObject({ status: 201, success: true, data: { exitCode: 2, stdout: "in $(x) a \n" } });
  expect(second).toEqual(first);
  expect((await api("POST process/spawn", { ...request, stdin: "" })).status).toBe(409);
  const late = await api("POST process/spawn", { executable: "sleep", args: ["600"], blocking: true, timeoutMs: 50 });
  expect(late.error.message).toContain("did not finish");
  expect((await api("POST process/spawn", { executable: "no-such-program" })).status).toBe(404);

  const { sessionId } = await api("POST terminals");
  expect((await api("GET terminals")).terminals).toMatchObject([{ sessionId }]);
  await api(`POST terminals/${sessionId}/resize`, { cols: 77, rows: 11 });
  await api(`POST terminals/${sessionId}/input`, { data: "stty size > /tmp/size\n" });
  await until(async () => (await api("POST files/read", { path: "/tmp/size" })).data?.content === "11 77\n");
  expect((await api(`DELETE terminals/${sessionId}`)).state).toBe("exited");
  expect((await api(`POST terminals/${sessionId}/input`, { data: "x" })).status).toBe(409);
});

test("a process outlives its command, has a bounded log, and is killed with its tree", async () => {
  const seconds = uniqueSeconds();
  const pid = String(
    (await json("process spawn", `echo $$ $A; echo err >&2; setsid sleep ${seconds} & wait`, "--env", "A=1", "B=2"))
      .pid,
  );
  const following = world.start(words("process logs", [pid]));
  await until(() => following.output("stdout") === `${pid} 1\n` && following.output("stderr") === "err\n");
  expect(await json("process list", "--running")).toMatchObject([{ pid: Number(pid), running: true, exitCode: null }]);
  expect((await tangle("process kill", pid, "-s", "NOPE")).exitCode).toBe(64);
  expect(await json("process kill", pid, "--tree")).toEqual({
    pid: Number(pid),
    signal: "SIGTERM",
    tree: true,
    killed: true,
  });
  expect((await following.finished).exitCode).toBe(0);
  await until(() => processesWith(seconds).length === 0);
  expect(linesOf((await ok("process logs", pid, "--stderr-only", "--json")).stdout)).toMatchObject([
    { type: "stderr", data: "err\n" },
    { type: "exit" },
  ]);
  expect((await json("process kill", pid)).killed).toBe(false);
  expect((await tangle("process get", "999999")).exitCode).toBe(1);

  const loud = (await ok("process spawn", "seq 1000000; exit 4")).stdout.trim();
  await until(async () => (await json("process get", loud)).exitCode === 4);
  const { stdout, stderr } = await ok("process logs", loud);
  expect([stdout.length <= 2 ** 20, stdout.slice(-8), stderr]).toEqual([
    true,
    "1000000\n",
    expect.stringContaining("no longer kept"),
  ]);
  expect(await tangle("process spawn", "echo hi; exit 5", "--blocking")).toMatchObject({ exitCode: 5, stdout: "hi\n" });
});

test("a process keeps its sandbox from idling out, and its log outlasts the stop", async () => {
  const idle = await world.create("--idle-timeout", "1");
  const pid = (await world.ok(["process", "spawn", idle, "sleep 2; echo finished"])).stdout.trim();
  await until(async () => (await world.ok(["sandbox", "get", idle, "--json"])).json.status === "stopped");
  expect((await world.ok(["process", "logs", idle, pid])).stdout).toBe("finished\n");
});

test("a download that is cut leaves the file that was there", async () => {
  await world.exec(box, "truncate -s 4G /tmp/endless");
  world.write("cut", { f: "mine" });
  const downloading = world.start(words("fs download", ["/tmp/endless", "cut/f"]));
  await until(() => readdirSync(local("cut")).some((name) => name !== "f" && statSync(local(`cut/${name}`)).size > 0));
  await world.exec(box, "truncate -s 0 /tmp/endless");
  expect((await downloading.finished).stderr).toContain("Only a part");
  expect([readdirSync(local("cut")), readFileSync(local("cut/f"), "utf8")]).toEqual([["f"], "mine"]);
});
