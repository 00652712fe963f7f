// `tangle.toml`, `tangle trust` and `tangle init`.
import { expect, test } from "bun:test";
import { useWorld } from "../drivers/contract.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld } from "../support/world.ts";

const current = useWorld(() => createWorld());
const CHECKED = 'verify = "sh check.sh"\ntimeout = "2m"\n\n[env]\nSTAGE = "ci"\nOTHER = 1\n';

async function project(toml: string | undefined, files = {}, world = current()) {
  const cwd = await world.repo({
    n: "0",
    "in/a": "",
    "check.sh": 'test "$STAGE$OTHER$(cat n)" = ci12',
    ...(toml && { "tangle.toml": toml }),
    ...files,
  });
  const tangle = async (...args: string[]) => (await world.tangle([...args, "--json"], { cwd })).json;
  return { cwd, tangle };
}

test("a prompt needs no flag, from any folder of the project, and flags win", async () => {
  const world = current();
  const { cwd, tangle } = await project(`harness = "claude-code"\n${CHECKED}`);
  world.model.setScript(shellThenSay(["echo 2 > n"], "Done."));
  const { json } = await world.ok(["agent", "prompt", "Fix it", "--json"], { cwd: `${cwd}/in` });
  expect(json).toMatchObject({ verification: { passed: true }, changes: { files: [{ path: "n" }] } });
  expect(await tangle("agent", "prompt", "Fix it", "--env", "STAGE=other")).toMatchObject({
    errorCode: "VERIFY_FAILED",
  });
  expect((await tangle("agent", "prompt", "Fix it", "--no-verify")).verification).toBeUndefined();
  const batch = await tangle("batch", "run", "--task", "a=Fix it");
  expect(batch.results, JSON.stringify(batch)).toMatchObject([{ success: true }]);
  expect(JSON.stringify(batch)).toContain("sh check.sh");
});

test("a question is just answered, and the check still holds for the work that follows", async () => {
  const world = current();
  const { tangle } = await project(CHECKED);
  world.model.setScript(shellThenSay(["cat n"], "It is 0."));
  const answer = await tangle("agent", "prompt", "What is n?");
  expect([answer.success, answer.response, answer.verification]).toEqual([true, "It is 0.", undefined]);
  expect(await tangle("agent", "prompt", "Fix it", "--verify", "sh check.sh")).toMatchObject({
    errorCode: "NO_CHANGES",
  });
  world.model.setScript(shellThenSay(["echo 3 > n"], "Done."));
  expect(await tangle("agent", "prompt", answer.sandboxId, "Fix it")).toMatchObject({ errorCode: "VERIFY_FAILED" });
});

test("--continue takes a typed option of the project's check", async () => {
  const world = current();
  const { tangle } = await project(`harness = "claude-code"\n${CHECKED}`);
  world.model.setScript(shellThenSay(["echo 2 > n; echo 1 > in/a"], "Done."));
  expect((await tangle("agent", "prompt", "Fix it")).verification.passed).toBe(true);
  world.model.setScript(() => ({ text: "Nothing more." }));
  expect((await tangle("agent", "prompt", "--continue", "Again", "--protect", "in/a")).verification).toMatchObject({
    command: "sh check.sh",
    protectedChanged: ["in/a"],
  });
});

test("a fleet's machines take the project's source and variables", async () => {
  const { tangle } = await project(CHECKED);
  const { machines } = await tangle("fleet", "create", "--count", "1");
  expect(await current().exec(machines[0].sandboxId, "echo $STAGE $(cat n)")).toBe("ci 0\n");
});

test.each([
  ['```toml\nverify = "x"\n```', "Markdown fence"],
  ['verify\u00a0= "x"', "no-break space"],
])("pasted as %j, the advice names the %s", async (toml, slip) => {
  expect(JSON.stringify((await (await project(toml)).tangle("sandbox", "create")).error)).toContain(slip);
});

test.each([
  'include = [".env"]',
  'allow-host = ["10.99.0.1"]',
  'runtime = "host"',
  'network = "public"',
  "memory = 999",
])("%s needs trust, and needs it again after a change", async (line) => {
  const world = current();
  const { cwd, tangle } = await project(`${line}\n`, { ".gitignore": ".env", ".env": "A=1" });
  expect((await tangle("sandbox", "create")).error).toMatchObject({
    code: "FORBIDDEN",
    fix: { command: `tangle trust ${cwd}` },
  });
  expect((await tangle("trust")).keys).toEqual([line.split(" ")[0]]);
  expect((await tangle("sandbox", "create")).source).toEqual({ path: cwd });
  await world.sh("echo 'setup = \"true\"' >> tangle.toml", cwd);
  expect((await tangle("sandbox", "create")).error.what).toContain("has changed since you trusted it");
});

test("the user's own defaults are below the project's, which may not raise their budget unasked", async () => {
  await using world = createWorld();
  world.write(".tangle", {
    "config.json": JSON.stringify({ defaults: { "max-tokens": 1000, memory: 700, env: { STAGE: "mine", MINE: "1" } } }),
  });
  const { tangle } = await project(`max-tokens = 5000\n${CHECKED}`, {}, world);
  const { id, resources } = await tangle("sandbox", "create");
  expect([resources.memoryMB, await world.exec(id, "echo $STAGE $MINE")]).toEqual([700, "ci 1\n"]);
  expect((await tangle("agent", "prompt", "Fix it")).error.details).toEqual({ keys: ["max-tokens"] });
});

test.each([{ network: "none" }, { "allow-host": ["a.test"] }])(
  "an empty allow-host does not lift %j unasked",
  async (defaults) => {
    await using world = createWorld();
    world.write(".tangle", { "config.json": JSON.stringify({ defaults }) });
    const { tangle } = await project("allow-host = []", {}, world);
    expect((await tangle("sandbox", "create")).error).toMatchObject({
      code: "FORBIDDEN",
      details: { keys: ["allow-host"] },
    });
  },
);

test.each([
  ['# Ours\nverfy = "x"\n', 2, "verfy is not a known key"],
  ['verify = "x"\ntimeout = "soon"\n', 2, "Invalid value for timeout"],
  ['\ufeffverify = "x"\r\nservices = [\r\n"a",\r\n]\r\nmodel = a b\r\nretries = 1', 5, ""],
  ['verify = ["a", "b"]', 1, "must be one string"],
  ['[env]\nA = "1"\nverify = "x"', 3, "verify is inside the env table"],
  ["[env]\nPYTHON = 3.10", 2, "PYTHON must be text"],
  ['verify = "npm\u00a0test"', 1, "holds a no-break space"],
  ["timeout = 600", 1, "would be milliseconds"],
  ['network = "none"\nallow-host = ["a.test"]', 2, "cannot go with"],
])("%j is refused with its line", async (toml, line, cause) => {
  const { error } = await (await project(toml)).tangle("agent", "prompt", "Fix it");
  expect(error).toMatchObject({
    code: "FILE_INVALID",
    what: expect.stringContaining(`tangle.toml, line ${line} `),
    cause: expect.stringContaining(cause),
  });
});

test("init finds the check, tries it with no model, and leaves a file that works", async () => {
  const world = current();
  const { cwd, tangle } = await project(undefined, {
    "package.json": '{"scripts": {"test": "redis-cli ping && test -n \\"$STAGE\\""}}',
  });
  const [calls, sandboxes] = [world.model.requests.length, (await tangle("sandbox", "list")).length];
  expect(
    await tangle("init", "--service", "cd /tmp; redis-server", "--env", "STAGE=ci", "--memory", "900"),
  ).toMatchObject({ verify: "npm test", passed: true });
  expect([world.model.requests.length, (await tangle("sandbox", "list")).length]).toEqual([calls, sandboxes]);
  expect(Bun.TOML.parse(await world.sh("cat tangle.toml", cwd))).toEqual({
    verify: "npm test",
    services: ["cd /tmp; redis-server"],
    memory: 900,
    env: { STAGE: "ci" },
  });
  expect((await tangle("sandbox", "create")).resources.memoryMB).toBe(900);
  expect((await tangle("init")).error.code).toBe("CONFLICT");
});

test("init says what the sandbox lacks, and writes nothing for a check that cannot start", async () => {
  const world = current();
  const check = 'test:\n\t-node -e "net.connect(5439, \'127.0.0.1\')"\n\ttest -n "$$SHOP_URL" && cat local.cfg\n';
  const { cwd, tangle } = await project(undefined, {
    Makefile: check,
    ".gitignore": "local.cfg\nunused.cfg",
    "local.cfg": "",
    "unused.cfg": "",
  });
  expect((await tangle("init", "--verify", "no-such-program")).error.code).toBe("SETUP_FAILED");
  const { json } = await world.ok(["init", "--json"], { cwd, env: { SHOP_URL: "hidden", UNUSED: "1" } });
  expect(json).toMatchObject({ verify: "make test", passed: false });
  expect(json.differences).toEqual(
    ["sets SHOP_URL,", "ignores local.cfg,", "localhost:5439"].map((part) => expect.stringContaining(part)),
  );
});
