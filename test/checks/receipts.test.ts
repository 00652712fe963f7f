// Receipts, and `tangle verify`.
import { expect, test } from "bun:test";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { useWorld } from "../drivers/contract.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { worldWithRunners } from "./judge.ts";
import { fix, PROJECTS } from "./projects.ts";

const current = useWorld(worldWithRunners);
const { files } = PROJECTS["node --test"];
const FIXED = { passed: true, tests: { fixed: { names: ["m.test.js > adds"] } } };

async function checkedWork({ before = "true", folder = "." } = {}) {
  const world = current();
  const repo = await world.repo(
    Object.fromEntries(Object.entries(files).map(([path, text]) => [join(folder, path), text])),
  );
  const sh = (script: string, cwd = repo) => world.sh(script, cwd);
  await sh(before);
  world.model.setScript(shellThenSay([`${fix("node --test")}; echo new > 'new file'`], "Done."));
  const flags = ["--from", folder, "--verify", "node --test", "--model", "anthropic/claude-sonnet-4-6", "--json"];
  const { json } = await world.ok(["agent", "prompt", "Mend add", ...flags], { cwd: repo });
  const verify = async (args: string[] = [], cwd = repo) =>
    (await world.tangle(["verify", ...args, "--json"], { cwd })).json;
  const receiptFile = join(world.home, `${json.runId}.json`);
  writeFileSync(receiptFile, (await world.ok(["runs", "receipt"], { cwd: repo })).stdout);
  return { world, repo, sh, json, verify, receiptFile };
}

test("a receipt records the commit, the diff, the check, the tests, the agent, the model and the cost", async () => {
  const { sh, json, receiptFile } = await checkedWork();
  expect(await Bun.file(receiptFile).json()).toEqual(json.receipt);
  expect(json.receipt).toMatchObject({
    source: { commit: (await sh("git rev-parse HEAD")).trim(), uncommitted: false },
    diff: { sha256: expect.stringMatching(/^[\da-f]{64}$/), files: 2 },
    check: { command: "node --test" },
    tests: { before: { passed: 1, failed: 1 }, after: { passed: 2, failed: 0 } },
    agent: "claude-code",
    model: "claude-sonnet-4-6",
    costUsd: json.costUsd,
  });
});

test("verify checks the work merged with the user's files as they are now, and writes nothing", async () => {
  const { sh, verify } = await checkedWork();
  await sh("echo '// Mine.' >> m.js");
  expect((await verify()).verification).toMatchObject(FIXED);
  await sh(`echo 'test("subtracts", () => assert.equal(m.add(3, 1), 2));' >> m.test.js; git commit -qam Mine`);
  const { errorCode, verification } = await verify();
  expect([errorCode, verification.tests.broken.names]).toEqual(["VERIFY_FAILED", ["m.test.js > subtracts"]]);
  await sh("sed -i 's/a - b/b - a/' m.js");
  expect((await verify()).error).toMatchObject({ code: "APPLY_CONFLICT", details: { files: ["m.js"] } });
  expect(await sh("git status --short")).toBe(" M m.js\n");
});

test("verify still shows what work fixed once it has been applied", async () => {
  const { world, repo, verify } = await checkedWork();
  await world.ok(["apply"], { cwd: repo });
  expect((await verify()).verification).toMatchObject(FIXED);
});

test.each([".", "packages/sum"])(
  "a receipt for %p holds in another clone with the same diff, and no other",
  async (folder) => {
    const { world, repo, sh, verify, receiptFile } = await checkedWork({ folder });
    await world.ok(["apply", "--branch", "work"], { cwd: repo });
    const clone = `${repo}-clone`;
    await sh(`git clone -q . ${clone}; cp ${receiptFile} ${clone}/receipt.json`);
    const repeat = () => verify(["receipt.json"], clone);
    expect((await repeat()).error.code).toBe("DIFF_MISMATCH");
    await sh("git checkout -q work", clone);
    expect(await repeat()).toMatchObject({ ok: true, verification: FIXED });
    await sh(`echo >> ${folder}/m.js`, clone);
    expect((await repeat()).error.code).toBe("DIFF_MISMATCH");
  },
);

test("a receipt for uncommitted work holds once all of it is committed", async () => {
  const { world, repo, sh, json, verify, receiptFile } = await checkedWork({ before: "echo '// Mine.' >> m.js" });
  expect(json.receipt.source.uncommitted).toBe(true);
  await world.ok(["apply"], { cwd: repo });
  await sh("git add -A; git commit -qm All");
  expect(await verify([receiptFile])).toMatchObject({ ok: true });
});

test("verify keeps a run's network limit, and a receipt's file cannot lift the isolation", async () => {
  const { world, repo, json, verify, receiptFile } = await checkedWork();
  const sandbox = { runtime: "host", network: { mode: "public", allowHosts: ["10.99.0.1"] } };
  writeFileSync(receiptFile, JSON.stringify({ ...json.receipt, sandbox }));
  await world.ok(["agent", "prompt", "Mend add", "--from", ".", "--verify", "true", "--network", "none", "--apply"], {
    cwd: repo,
  });
  for (const args of [[], [receiptFile]])
    expect((await verify(args)).receipt.sandbox).toMatchObject({ runtime: "local", network: { mode: "none" } });
});

test("what has no receipt, or is none, is refused by name", async () => {
  const { world, repo, verify, receiptFile } = await checkedWork();
  expect((await verify(["package.json"])).error.code).toBe("FILE_INVALID");
  expect((await verify([receiptFile], await world.repo())).error.cause).toContain("lacks commit");
  await world.ok(["agent", "prompt", "Mend add", "--from", "."], { cwd: repo });
  expect((await verify()).error.cause).toBe("its work was not checked");
});
