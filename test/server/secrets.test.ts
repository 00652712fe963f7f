// Every command that takes a source keeps its secrets back and says so once, on this machine and through a server.
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { commands, graphFile } from "../graph/support.ts";
import { type Client, type Server, startServer } from "./support.ts";

const SECRET = "hunter-71c4e9";
const FLAGS = "--include ./.env --include './db/prod key.conf'";

let server: Server;
let alice: Client;
let repo: string;
beforeAll(async () => {
  server = await startServer();
  alice = await server.client("alice");
  repo = await alice.repo({ ".gitattributes": "*.conf filter=git-crypt\n" });
  await alice.sh(
    `git-crypt init; mkdir db; echo PASSWORD=${SECRET} > 'db/prod key.conf'; git add .; git commit -qm Key
     echo TOKEN=${SECRET} > .env`,
    repo,
  );
});
afterAll(() => server[Symbol.asyncDispose]());

function expectOneWarning({ stderr, json }: { stderr: string; json: { warnings: string[] } }) {
  const naming = (lines: string[]) => lines.filter((line) => line.endsWith(FLAGS));
  expect([naming(stderr.split("\n")).length, naming(json.warnings).length]).toEqual([1, 1]);
}

describe("through a server", () => {
  test("the upload has the ciphertext and no secret, and the agent's own .env stays there", async () => {
    const made = await alice.ok(["sandbox", "create", "--from", repo, "--json"]);
    expectOneWarning(made);
    const look = "head -c 9 db/*.conf | tail -c 8; ls -A; git log -1 --format=%s; echo A=1 > .env; touch new";
    expect(await alice.exec(made.json.id, look)).toBe("GITCRYPT.git\n.gitattributes\ndb\nKey\n");
    expect(await server.world.sh(`grep -rls ${SECRET} . || true`)).toBe("");
    const applied = await alice.ok(["sandbox", "apply", made.json.id]);
    expect(applied.stderr).toContain(".env");
    expect(await alice.sh("cat .env new", repo)).toBe(`TOKEN=${SECRET}\n`);
  });

  test.each([
    ["agent", "prompt", "Hello", "--harness", "pi"],
    ["batch", "run", "--task", "a=Hello", "--task", "b=Hello", "--backend", "a=pi"],
    ["fleet", "create", "--count", "2"],
  ])("%s %s warns once", async (...words) => {
    expectOneWarning(await alice.tangle([...words, "--from", repo, "--json"]));
  });

  test("the flags of the warning bring the files, and an edit reaches a branch encrypted", async () => {
    const made = await alice.ok([
      "sandbox",
      "create",
      "--from",
      repo,
      "--include",
      "./.env",
      "--include",
      "./db/prod key.conf",
    ]);
    expect(made.stderr).not.toContain("--include");
    const box = made.stdout.trim();
    expect(await alice.exec(box, "cat .env; echo PORT=1 >> db/prod*")).toBe(`TOKEN=${SECRET}\n`);
    await alice.ok(["sandbox", "apply", box, "--branch", "work"]);
    expect(await alice.sh("git cat-file --filters 'work:db/prod key.conf'", repo)).toBe(`PASSWORD=${SECRET}\nPORT=1\n`);
    expect(await alice.sh("git cat-file --batch-all-objects --batch", repo)).not.toContain(SECRET);
  });
});

describe("on this machine", () => {
  test("supervise and graph run warn once", async () => {
    const { world } = server;
    const graph = graphFile(world, { nodes: commands({ look: "ls" }), entry: ["look"] });
    expectOneWarning(await world.tangle(["graph", "run", graph, "--from", repo, "--json"]));
    expectOneWarning(await world.tangle(["supervise", "Hello", "--max-iterations", "1", "--from", repo, "--json"]));
  });

  test("a set-up that saw a secret is not reused without it", async () => {
    const flags = [
      "--local",
      "--from",
      repo,
      "--setup",
      "mkdir node_modules; cat .env db/* > node_modules/seen || true",
    ];
    const look = ["--", `grep -c ${SECRET} node_modules/seen || true`];
    const seen = async (...more: string[]) =>
      (await alice.ok(["exec", "--local", await alice.create(...flags, ...more), ...look])).stdout;
    expect([await seen("--include", ".env", "--include", "db"), await seen()]).toEqual(["2\n", "0\n"]);
  });
});
