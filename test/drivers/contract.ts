// What every driver must do, checked through the compiled binary.
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { existsSync, readdirSync, readFileSync, readlinkSync, statSync } from "node:fs";
import { join } from "node:path";
import { processesWith, uniqueSeconds, until, type World } from "../support/world.ts";

export type WorldMaker = () => World | Promise<World>;

export function useWorld(makeWorld: WorldMaker) {
  let world: World;
  beforeAll(async () => {
    world = await makeWorld();
  });
  afterAll(() => world[Symbol.asyncDispose]());
  return () => world;
}

function commands(current: () => World) {
  let box: string;
  beforeAll(async () => {
    box = await current().create();
  });
  const exec = (args: string[], stdin?: string | Uint8Array) => current().tangle(["exec", box, ...args], { stdin });

  test("returns the exit code and keeps the two outputs apart", async () => {
    const run = await exec(["--", "echo out; echo err > /dev/stderr; exit 7"]);
    expect([run.exitCode, run.stdout, run.stderr]).toEqual([7, "out\n", "err\n"]);
  });

  test("gives a shell a real terminal, of its viewer's size", async () => {
    const socket = new WebSocket((await current().ok(["shell", box, "--json"])).json.streamUrl);
    let output = "";
    socket.onmessage = ({ data }) => (output += data);
    await new Promise((resolve) => (socket.onopen = resolve));
    socket.send(JSON.stringify({ type: "init", cols: 71, rows: 19 }));
    socket.send(JSON.stringify({ type: "input", data: "stty size < /dev/tty; exit 5\r" }));
    await new Promise((resolve) => (socket.onclose = resolve));
    expect(output).toMatch(/19 71.*"exitCode":5/s);
  });

  test("passes several arguments as they are", async () => {
    const words = ["two words", "$(touch pwned)", "it's", "*", ""];
    expect((await exec(["--", "printf", "[%s]", ...words])).stdout).toBe(words.map((word) => `[${word}]`).join(""));
  });

  test("carries megabytes of binary data in and out", async () => {
    const bytes = Buffer.concat(Array.from({ length: 100 }, () => crypto.getRandomValues(new Uint8Array(60_000))));
    expect((await exec(["--", "cat"], bytes)).bytes.equals(bytes)).toBe(true);
  });

  test("streams output while the command runs, and ends it when the client is killed", async () => {
    const seconds = uniqueSeconds();
    const running = current().start(["exec", box, "--", `echo early; sleep ${seconds}`]);
    await until(() => running.output("stdout") === "early\n");
    running.child.kill("SIGKILL");
    await until(() => processesWith(`sleep ${seconds}`).length === 0);
    expect(await current().exec(box, "echo alive")).toBe("alive\n");
  });

  test("a timeout ends the whole tree, even what left the session", async () => {
    const seconds = uniqueSeconds();
    const script = `(setsid sh -c 'trap "" TERM; sleep ${seconds}' &); sleep ${seconds}; touch late`;
    const run = await exec(["--timeout", "1000", "--json", "--", script]);
    expect([run.exitCode, run.json.error.code]).toEqual([1, "TIMEOUT"]);
    expect(processesWith(`sleep ${seconds}`)).toEqual([]);
    expect(await current().exec(box, "ls")).toBe("");
  });

  test("a background process outlives its command, and ends with the sandbox", async () => {
    const seconds = uniqueSeconds();
    await current().exec(box, `sleep ${seconds} & echo started`);
    expect(processesWith(`sleep ${seconds}`)).toHaveLength(1);
    await current().ok(["sandbox", "stop", box]);
    await until(() => processesWith(`sleep ${seconds}`).length === 0);
  });

  test("runs twenty commands at once", async () => {
    const numbers = Array.from({ length: 20 }, (_, index) => `${index}\n`);
    expect(await Promise.all(numbers.map((number) => current().exec(box, `echo ${number}`)))).toEqual(numbers);
  });
}

function files(current: () => World) {
  test("holds the source with its uncommitted and untracked files, and never writes to it", async () => {
    const world = current();
    const repo = await world.repo({ "a.txt": "committed\n", ".gitignore": "*.log\n.env*\n" });
    await world.sh("echo edited > a.txt; echo new > b.txt; echo x > c.log; echo x > .env; echo x > .env.test", repo);
    const box = await world.create("--from", repo, "--include", ".env.test", "--env", "GREETING=a b");
    expect(
      await world.exec(box, 'LC_ALL=C ls -A | xargs; cat a.txt; echo "$GREETING"; git log --format=%s | tail -1'),
    ).toBe(".env.test .git .gitignore a.txt b.txt\nedited\na b\nStart\n");
    await world.exec(box, "rm -rf a.txt .git");
    expect(await world.sh("cat a.txt; git status --short", repo)).toBe("edited\n M a.txt\n?? b.txt\n");
  });

  test("a stopped sandbox keeps its files and resumes on use", async () => {
    const world = current();
    const box = await world.create("--name", "keeper", "--from", await world.repo());
    await world.exec("keeper", "echo work > work.txt; echo note > ~/note; rm README.md");
    expect((await world.ok(["sandbox", "stop", "keeper", "--json"])).json.status).toBe("stopped");
    expect(await world.exec(box, "ls; cat work.txt ~/note")).toBe("work.txt\nwork\nnote\n");
    expect((await world.ok(["sandbox", "get", box, "--json"])).json.status).toBe("running");
  });

  test("brings back binary files, modes, renames, links and deletions", async () => {
    const world = current();
    const repo = await world.repo({ "old.txt": "one\ntwo\nthree\n", "gone.txt": "x\n", "run.sh": "true\n" });
    const box = await world.create("--from", repo);
    await world.exec(box, "mv old.txt new.txt; rm gone.txt; chmod +x run.sh; printf '\\0\\377' > bin; ln -s bin link");
    expect((await world.ok(["sandbox", "diff", box])).stdout).toContain("rename to new.txt");
    await world.ok(["sandbox", "apply", box]);
    expect(readdirSync(repo).sort()).toEqual([".git", "bin", "link", "new.txt", "run.sh"]);
    expect([...readFileSync(join(repo, "bin"))]).toEqual([0, 255]);
    expect(statSync(join(repo, "run.sh")).mode & 0o100).toBe(0o100);
    expect(readlinkSync(join(repo, "link"))).toBe("bin");
  });

  test("brings back work after the agent deleted .git", async () => {
    const world = current();
    const box = await world.create("--from", await world.repo());
    await world.exec(box, "rm -rf .git; echo more >> README.md");
    const { files } = (await world.ok(["sandbox", "diff", box, "--json"])).json;
    expect(files).toEqual([{ path: "README.md", status: "modified", additions: 1, deletions: 0 }]);
  });

  test("five sandboxes that each prune and commit give five intact results, and leave the user's .git alone", async () => {
    const world = current();
    const repo = await world.repo();
    const fingerprint = () => world.sh("find .git -type f | sort | xargs cksum", repo);
    const before = await fingerprint();
    const boxes = await Promise.all([1, 2, 3, 4, 5].map(() => world.create("--from", repo)));
    const script = (n: number) =>
      `git worktree prune; echo ${n} > f; git add f; git commit -qm 'Work ${n}'; git gc -q --prune=now`;
    await Promise.all(boxes.map((box, n) => world.exec(box, script(n))));
    expect(await fingerprint()).toBe(before);
    for (const [n, box] of boxes.entries()) {
      await world.ok(["sandbox", "apply", box, "--branch", `result-${n}`]);
      expect(await world.sh(`git log -1 --format=%s result-${n}; git show result-${n}:f`, repo)).toBe(
        `Work ${n}\n${n}\n`,
      );
    }
  });

  test("runs set-up once, and keeps what it made out of the diff", async () => {
    const world = current();
    const repo = await world.repo();
    const flags = ["--from", repo, "--setup", "mkdir made; date +%N > made/stamp; echo cached > ~/tool"];
    const [first, second] = [await world.create(...flags), await world.create(...flags)];
    expect(await world.exec(second, "cat made/stamp ~/tool")).toBe(
      `${await world.exec(first, "cat made/stamp")}cached\n`,
    );
    expect((await world.ok(["sandbox", "diff", second, "--json"])).json.files).toEqual([]);
  });

  test("a failed set-up is an error that leaves no sandbox", async () => {
    const world = current();
    const flags = ["--name", "broken", "--from", await world.repo(), "--setup", "echo no registry >&2; exit 3"];
    const { json } = await world.tangle(["sandbox", "create", "--json", ...flags]);
    expect(json.error).toMatchObject({ code: "SETUP_FAILED", cause: "no registry" });
    expect((await world.tangle(["sandbox", "get", "broken", "--json"])).json.error.code).toBe("NOT_FOUND");
  });
}

function faults(current: () => World) {
  test("after kill -9 of the engine nothing runs on, the next command works, and no file is lost", async () => {
    const world = current();
    const box = await world.create("--from", await world.repo());
    const seconds = uniqueSeconds();
    const running = world.start(["exec", box, "--", `echo saved > work.txt; echo ready; sleep ${seconds}`]);
    await until(() => running.output("stdout") === "ready\n");
    await world.killEngine();
    expect((await running.finished).exitCode).not.toBe(0);
    await until(() => processesWith(`sleep ${seconds}`).length === 0);
    expect(await world.exec(box, "cat work.txt")).toBe("saved\n");
  });

  test("after the guest is killed its processes end, and the sandbox starts again with its files", async () => {
    const world = current();
    const box = await world.create();
    const seconds = uniqueSeconds();
    const script = `echo saved > work.txt; sleep ${seconds} & kill -9 $PPID; wait`;
    expect((await world.tangle(["exec", box, "--json", "--", script])).json.error.code).toBe("SANDBOX_LOST");
    expect(await world.exec(box, "cat work.txt")).toBe("saved\n");
    expect(processesWith(`sleep ${seconds}`)).toEqual([]);
  });

  test("deleting leaves no process and no folder, whatever modes the agent set", async () => {
    const world = current();
    const box = await world.create("--from", await world.repo());
    const seconds = uniqueSeconds();
    await world.exec(box, `mkdir -p a/b; touch a/b/c; chmod 000 a/b a; sleep ${seconds} &`);
    await world.ok(["sandbox", "delete", box, "--force"]);
    expect(existsSync(join(world.tangleHome, "sandboxes", box))).toBe(false);
    expect(processesWith(`sleep ${seconds}`)).toEqual([]);
  });
}

/** The world's TANGLE_RUNTIME names the driver. */
export function driverContract(name: string, makeWorld: WorldMaker) {
  describe(name, () => {
    const current = useWorld(makeWorld);
    describe("commands", () => commands(current));
    describe("files", () => files(current));
    describe("faults", () => faults(current));
  });
}
