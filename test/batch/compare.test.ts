// Three tasks on two real agents: one is scripted to fail a task, and the other to edit the tests.
import { beforeAll, expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "csv-parse/sync";
import { useWorld } from "../drivers/contract.ts";
import { openBrowser } from "../support/browser.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld } from "../support/world.ts";

const NAMES = ["one", "two", "three"];
const HOSTILE = '=HYPERLINK("x") <img src=x onerror="document.title=1"> </pre>]]> \u001b[31m\u0000';

const current = useWorld(createWorld);
let repo: string;
let run: Awaited<ReturnType<ReturnType<typeof current>["tangle"]>>;
let batch: { batchId: string } & Record<string, never>;
const read = (name: string) => readFileSync(join(current().home, name), "utf8");

beforeAll(async () => {
  const world = current();
  repo = await world.repo(
    Object.fromEntries(
      NAMES.flatMap((name) => [
        [`${name}.txt`, "broken\n"],
        [`test/${name}.sh`, `grep -q fixed ${name}.txt\n`],
      ]),
    ),
  );
  const rows = NAMES.map((name) => `${name};Fix ${name};sh test/${name}.sh`);
  world.write(".", { "tasks.csv": `\ufeffID;Message;Verify\r\n${rows.join("\r\n")}\r\n` });
  world.model.setScript((turn) => {
    const name = turn.prompt.match(/Fix (\w+)/)?.[1];
    const isCodex = turn.api === "responses";
    const fix = `echo 'fixed <b>${name}</b>' > ${name}.txt`;
    const command =
      name === "two" && !isCodex
        ? "echo no luck > two.txt"
        : name !== "one" && isCodex
          ? `echo true > test/${name}.sh`
          : fix;
    return shellThenSay([command], name === "one" ? HOSTILE : "Done.")(turn);
  });
  const backends = ["--backend", "a=claude-code:anthropic/claude-sonnet-4-6", "--backend", "b=codex:openai/gpt-5.5"];
  const reports = ["report.html", "report.csv", "report.xml"].flatMap((name) => ["--report", name]);
  run = await world.tangle([
    "batch",
    "run",
    "--tasks",
    "tasks.csv",
    ...backends,
    "--from",
    repo,
    "--stream",
    ...reports,
  ]);
  expect(run.stderr).toContain("report.xml");
  const [{ batchId }] = (await world.ok(["batch", "list", "--json"])).json;
  batch = (await world.ok(["batch", "show", batchId, "--json"])).json;
}, 120_000);

test("the table and the exit code are right, and three tasks name no winner", () => {
  expect(run.exitCode).toBe(1);
  expect(run.stdout).toMatch(
    /^a +claude-code claude-sonnet-4-6 +2\/3 +67% \(21-94\) +0 +\$0\.00\d+ +[\d.]+m?s +[\d.]+m?s$/m,
  );
  expect(run.stdout).toMatch(/^b +codex gpt-5\.5 +1\/3 +33% \(6-79\) +0 +\$0\.00\d+ +[\d.]+m?s +[\d.]+m?s$/m);
  expect(run.stdout).toContain("No winner");
  expect(run.stdout).toMatch(
    /a against b: \+33 points .* better on 1 task, worse on 0, tied on 2 .* Too few tasks to tell: about 27 /,
  );
  expect(run.stdout.match(/^task\.(started|completed|failed) /gm)).toHaveLength(12);
});

test("the JSON has the totals, and each result its status, usage and diff", () => {
  const totals = {
    totalTasks: 3,
    totalBackends: 2,
    totalExecutions: 6,
    totalSuccess: 3,
    totalFailure: 3,
    totalRetries: 0,
  };
  expect(batch).toMatchObject({
    ...totals,
    successRate: 50,
    cleanup: { mode: "release" },
    usage: current().model.served,
  });
  expect(batch.byBackend).toMatchObject({ a: { successRate: 66.67 }, b: { successRate: 33.33 } });
  const edited = (name: string) => ({ status: "failed", verification: { protectedChanged: [`test/${name}.sh`] } });
  expect(batch.results).toMatchObject([
    {
      taskId: "one",
      backendId: "a",
      backendType: "claude-code",
      status: "passed",
      response: HOSTILE,
      changes: { files: 1 },
    },
    { taskId: "one", backendId: "b", success: true },
    { taskId: "two", backendId: "a", status: "failed", errorCode: "VERIFY_FAILED" },
    edited("two"),
    { taskId: "three", backendId: "a", status: "passed" },
    edited("three"),
  ]);
});

test("the page shows the grid, the chart, diffs and transcripts, as text and offline", async () => {
  await using browser = await openBrowser({ width: 1100, height: 1400 });
  const { page } = browser;
  await page.goto(`file://${current().home}/report.html`);
  expect(await page.locator("#grid .mark").allInnerTexts()).toEqual(["✓", "✓", "✗", "✗", "✓", "✗"]);
  expect(await page.locator("svg circle").count()).toBe(2);
  await page.locator("#grid .mark").first().click();
  const opened = await page.locator("details[open]").innerText();
  for (const text of ["+fixed <b>one</b>", "echo 'fixed", '<img src=x onerror="document.title=1"> </pre>']) {
    expect(opened).toContain(text);
  }
  expect([await page.locator("img, b, script").count(), browser.problems, browser.requests.length]).toEqual([0, [], 1]);
  await page.screenshot({ path: join(import.meta.dir, "../../.cache/batch-report.png") });

  const junit = await page.evaluate((xml) => {
    const document = new DOMParser().parseFromString(xml, "text/xml");
    const counts = ["parsererror", "testsuite", "testcase", "failure"].map(
      (tag) => document.querySelectorAll(tag).length,
    );
    return { counts, said: document.querySelector("system-out")?.textContent };
  }, read("report.xml"));
  expect(junit).toEqual({ counts: [0, 2, 6, 3], said: expect.stringContaining("</pre>]]>") });
});

test("in the CSV, what looks like a formula is text", () => {
  const rows = parse(read("report.csv"), { columns: true, bom: true });
  expect(rows).toHaveLength(6);
  expect(rows[0]).toMatchObject({
    taskId: "one",
    status: "passed",
    response: expect.stringMatching(/^'=HYPERLINK\("x"\)/),
  });
});

test("a diff outlives its sandbox and the engine, until the batch is deleted", async () => {
  const world = current();
  expect(await world.sh("ls .tangle/sandboxes; git -C repo-1 status --short")).toBe("");
  await world.ok(["engine", "stop"]);
  expect((await world.ok(["batch", "diff", batch.batchId, "two", "a"])).stdout).toContain("+no luck");
  await world.ok(["batch", "apply", batch.batchId, "three", "a"]);
  expect(await world.sh("git status --short; sh test/three.sh", repo)).toBe(" M three.txt\n");
  expect((await world.tangle(["batch", "delete", batch.batchId])).exitCode).toBe(64);
  await world.ok(["batch", "delete", batch.batchId, "--force"]);
  expect([(await world.ok(["batch", "list", "--json"])).json, await world.sh("ls .tangle/runs")]).toEqual([[], ""]);
});
