import { afterAll, expect, test } from "bun:test";
import { createWorld } from "../support/world.ts";
import { RUN_TESTS, repoWithHistory, tinyDataset } from "./dataset-support.ts";
import { graphFile } from "./support.ts";

const world = createWorld();
afterAll(() => world[Symbol.asyncDispose]());
const dataset = (...args: string[]) => world.tangle(["graph", "dataset", "--json", ...args]);

test("every shipped case fails on its base and passes with its fix", async () => {
  const { json } = await dataset("js-issues", "--check");
  expect(json.dropped).toEqual([]);
  expect(json.cases.map(({ split }) => split)).toEqual([...Array(8).fill("train"), ...Array(6).fill("test")]);
  // Sandboxes can read the binary.
  expect(await world.sh(`grep -c 'renews a leap day' ${world.binary} || true`)).toBe("0\n");
});

test("--check names what is wrong with a case", async () => {
  const folder = tinyDataset(world, "flawed", ["train/a"]);
  world.write("flawed", { "train/a/fix.patch": "nonsense\n" });
  const { exitCode, json } = await dataset(folder, "--check");
  expect([exitCode, json.dropped[0].flaw.reason]).toEqual([1, "its fix does not apply"]);
  world.write("flawed", { "train/a/case.json": '{"tset": "true"}' });
  const invalid = await dataset(folder, "--check");
  expect([invalid.exitCode, invalid.json.error.cause]).toEqual([65, "tset: is not a known field"]);
});

test("mining keeps only real fixes, and their replays see nothing later than the base", async () => {
  const repo = await repoWithHistory(world);
  const fingerprint = () => world.sh("find . -type f -printf '%p %s %T@\\n' | sort", repo);
  const before = await fingerprint();
  const command = `test "$PWD" = /workspace || exit 1; set -- {tests}; for file; do . "$file" || exit 1; done`;
  const { json } = await dataset("mined", "--from", repo, "--test", command);
  expect(json.cases).toMatchObject([{ subject: "Give the answer" }]);
  expect(json.dropped.map(({ flaw }) => flaw)).toEqual([
    { reason: "its tests fail with the fix", output: "still broken", isBroken: true },
    { reason: "its tests pass without the fix" },
    { reason: "it adds or edits no test" },
    { reason: "it has no parent here" },
  ]);
  expect(await fingerprint()).toBe(before);
  expect((await dataset("mined", "--from", repo, "--test", RUN_TESTS)).json.error.code).toBe("CONFLICT");

  const look =
    "git log --all --format=%s; git tag; git cat-file --batch-all-objects --batch | grep -ac secret- || true; ls test";
  const arm = graphFile(world, { nodes: [{ id: "look", run: look }], entry: ["look"] });
  const split = json.cases[0].split === "test" ? ["--split", "test", "--unseal", "To look"] : [];
  const { results, evidenceFolder } = (await world.ok(["graph", "improve", arm, "mined", "--json", ...split])).json;
  const run = await Bun.file(`${evidenceFolder}/${results[0].changes.id}.json`).json();
  expect([results[0].status, run.output.look.stdout]).toEqual(["failed", "Start\n0\nvisible.sh\n"]);
  expect((await world.ok(["sandbox", "list", "--json"])).json).toEqual([]);
});
