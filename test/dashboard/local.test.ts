// `tangle ui`, driven by Chromium against a real engine and real agents. Each test goes on from the one before.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createGitHubUser } from "../forge/github.ts";
import { graphFile, route } from "../graph/support.ts";
import { connectFiles, hubCall } from "../hub/support.ts";
import { openBrowser } from "../support/browser.ts";
import { FIX } from "../support/project.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { until } from "../support/world.ts";
import { controlsOf, faultsOf } from "./support.ts";

const HOSTILE = `<img src=x onerror=alert(1)>"'`;
const ANSWER = `Mended **the sign**. <script>alert(1)</script> ${HOSTILE} [link](javascript:alert(1)) ![](/seen.png)`;

let world: Awaited<ReturnType<typeof createGitHubUser>>;
let browser: Awaited<ReturnType<typeof openBrowser>>;
let ui: ReturnType<typeof controlsOf>;
let served: { url: string; pid: number };
let origin: string;

const tangle = async (...args: string[]) => (await world.tangle([...args, "--json"], { cwd: world.cwd })).json;
const status = () => world.sh("git -c core.quotePath=false status --porcelain -z | tr '\\0' '\\n'", world.cwd);
const visit = (id: string) => browser.page.goto(`${origin}/ui/runs/${id}`);
const expectNoFaults = async () => expect(await faultsOf(browser.page)).toEqual([]);

beforeAll(async () => {
  [world, browser] = await Promise.all([createGitHubUser(), openBrowser()]);
  ui = controlsOf(browser.page);
  served = await tangle("ui", "--no-open");
  origin = new URL(served.url).origin;
}, 60_000);
afterAll(async () => {
  await browser[Symbol.asyncDispose]();
  await tangle("ui", "stop");
  await world[Symbol.asyncDispose]();
}, 60_000);

test("it answers only its own page, with its token, and only on the page's routes", async () => {
  const authorization = `Bearer ${served.url.split("#token=")[1]}`;
  const ask = async (path: string, headers = {}, body?: object) =>
    (await fetch(origin + path, { headers, ...(body && { method: "POST", body: JSON.stringify(body) }) })).status;
  expect([
    await ask("/v1/runs", { authorization }),
    await ask("/v1/runs"),
    await ask("/local/command", { authorization: "Bearer wrong" }, { command: "undo", runId: "x" }),
    await ask("/v1/runs", { authorization, origin: "http://127.0.0.1:1" }),
    await ask("/ui", { host: "rebound.example" }),
    await ask("/v1/sandboxes", { authorization }),
    await ask("/local/command", { authorization }, { command: "undo", runId: "--force" }),
    await ask("/local/command", { authorization }, { command: "apply", runId: "x", paths: [] }),
  ]).toEqual([200, 401, 401, 403, 403, 404, 400, 400]);
  const policy = (await fetch(`${origin}/ui`)).headers.get("content-security-policy");
  expect(policy).toMatch(/^default-src 'none'; script-src 'self'; style-src 'self';.*frame-ancestors 'none'$/);

  // The browser's command line gets a ticket, which works once.
  const opener = join(world.write("bin", { browse: '#!/bin/sh\necho "$1" > ~/opened\n' }), "browse");
  expect((await world.ok(["ui", "--json"], { cwd: world.cwd, env: { BROWSER: opener } })).json).toEqual(served);
  const opened = await until(async () => (await world.sh("cat opened || true")).trim());
  await browser.page.goto(`${origin}/ui`);
  await ui.see("no valid token");
  await browser.page.goto(opened);
  await ui.see("No runs yet");
  expect(browser.page.url()).toBe(`${origin}/ui`);
  expect(await ask("/local/sign-in", { authorization: `Bearer ${opened.split("#ticket=")[1]}` }, {})).toBe(401);
});

test("a prompt is started, read, stepped through and commented on, and hostile text stays text", async () => {
  const { page, requests, problems } = browser;
  const write = `echo '<b>x</b>' > '*'; echo é > "é ${HOSTILE.replace('"', '\\"')}"`;
  world.model.setScript(shellThenSay([FIX, write], ANSWER));
  await page.keyboard.press("n");
  await page.getByLabel("Task").fill(`--help Mend the sum ${HOSTILE}`);
  await expectNoFaults();
  await page.getByLabel("Task").press("Control+Enter");
  await ui.state("completed");
  await ui.see("3 files", ".toolbar");
  await ui.see("The check passed");
  expect(await ui.texts(".path")).toEqual(["*", "sum.js", `é ${HOSTILE}`]);
  expect(await ui.texts(".markdown")).toEqual([ANSWER.replaceAll("**", "")]);
  expect(await ui.texts(".tool pre")).toEqual([]);
  await page.locator(".tool summary").last().click();
  await ui.see("<b>x</b>", ".tool > div");
  expect(await page.locator("main :is(img, script, .markdown a, .diff b)").count()).toBe(0);
  await expectNoFaults();

  await page.getByRole("slider").press("Home");
  await ui.see("1 file", ".toolbar");
  await page.reload();
  await ui.see("After step 1 of 3");
  await page.getByRole("slider").press("End");
  await ui.follow("Check");
  await ui.see("Check passed: ");
  await expectNoFaults();
  await page.goBack();
  await ui.follow("Changes");
  await ui.follow("Side by side");
  await page.locator(".diff-split .hljs-string").first().waitFor();

  await page.locator(".diff-split").getByRole("button", { name: "Comment on line 1" }).press("Enter");
  await page.getByLabel("Your comment on line 1").fill("Explain this line");
  await expectNoFaults();
  await ui.click("Add comment");
  world.model.setScript(shellThenSay(["echo '// Adds' >> sum.js"], "Explained."));
  await ui.click("Send 1 comment");
  await ui.see("Explained.");
  await ui.state("completed");
  expect(world.model.requests.at(-1).raw).toMatch(
    /Mend the sum.*sum\.js, line 1:\\n> module.*a \+ b.*Explain this line/,
  );
  expect([problems, requests.filter((url) => !url.startsWith(origin))]).toEqual([[], []]);
});

test("some files are applied and undone, a refusal is forced, and a branch and a pull request are made", async () => {
  const { page } = browser;
  // The first step has no such file, and Apply must not widen to those that it has.
  await ui.follow("Earlier turn");
  await ui.see("All 3 steps");
  await page.getByLabel("Pick *").check();
  await page.getByRole("slider").press("Home");
  await ui.see("Untick files that are not in this step");
  expect(await ui.texts(".actions button")).toEqual([
    "Terminal",
    "Preview",
    "Pull request",
    "Untick files that are not in this step",
  ]);
  await page.goBack();
  await ui.see("// Adds", ".diff");
  await page.getByLabel("Pick *").check();
  await ui.click("Apply 1 file");
  await ui.confirm("Apply");
  await ui.see("Applied changes to 1 file");
  expect(await status()).toBe("?? *\n");
  await ui.click("Undo");
  await ui.confirm("Undo");
  await ui.see("Took back");
  expect(await status()).toBe("");

  await world.sh("git rev-parse HEAD > .git/MERGE_HEAD", world.cwd);
  await ui.click("Apply");
  await ui.confirm("Apply");
  await ui.see(/a merge is in progress/, "dialog");
  expect(await status()).toBe("");
  await ui.confirm("Apply with --force");
  await ui.see("Applied changes to 3 files");
  await world.sh("rm .git/MERGE_HEAD; grep Adds sum.js", world.cwd);
  await tangle("undo");

  await ui.click("Branch");
  await page.getByLabel("Branch", { exact: true }).fill("mended");
  await ui.confirm("Commit");
  await ui.see("Made branch mended");
  expect(await world.sh("git show mended:sum.js", world.cwd)).toContain("// Adds");
  await ui.click("Pull request");
  await page.getByLabel("Title").fill("--draft $(touch ~/ran)");
  await ui.confirm("Push and open");
  expect(await page.getByRole("link", { name: "Open the pull request" }).getAttribute("href")).toEndWith("/pull/100");
  expect(world.hub.pulls).toMatchObject([{ title: "--draft $(touch ~/ran)", draft: false }]);
  await ui.click("Dismiss");
});

test("the sandbox's terminal and preview open", async () => {
  const { page } = browser;
  const [terminal] = await Promise.all([page.context().waitForEvent("page"), ui.click("Terminal")]);
  await terminal.locator("#state.running").waitFor();
  await terminal.keyboard.type("tail -1 sum.js; exit\n");
  await terminal.getByText("// Adds").waitFor();
  await terminal.close();
  await ui.click("Preview");
  await page.getByLabel("Command").fill(`node -e 'http.createServer((_, r) => r.end("Previewed")).listen(3000)'`);
  const [preview] = await Promise.all([page.context().waitForEvent("page"), ui.confirm("Start")]);
  await preview.getByText("Previewed").waitFor();
  await preview.close();
});

test("a run at work is applied as it is shown, without the step that is half done", async () => {
  await world.sh("printf 'a\\r\\n' > ends.txt", world.cwd);
  world.model.setScript(shellThenSay(["echo a > ends.txt", "touch half; sleep 100"], "Never."));
  const { runId } = await tangle("agent", "prompt", "Stop half way", "--no-verify", "--detach");
  await visit(runId);
  await ui.see("CRLF → LF", ".file-head");
  await ui.see("touch half", ".transcript");
  await ui.click("Apply");
  await ui.see("as of step 1", "dialog");
  await ui.confirm("Apply");
  await ui.see("Applied changes to 1 file");
  expect([await status(), await world.sh("cat ends.txt; rm ends.txt", world.cwd)]).toEqual(["?? ends.txt\n", "a\n"]);
  await tangle("runs", "delete", runId, "--force");
  await ui.see(`There is no run ${runId}`);
  await ui.click("Dismiss");
});

test("through a killed engine, a cancel and a resume, the page shows each event of the log once", async () => {
  const say = (text: string) => world.model.setScript(() => ({ hang: true, text }));
  say("Before.");
  const { runId } = await tangle("agent", "prompt", "Take your time", "--no-verify", "--network", "none", "--detach");
  await visit(runId);
  await ui.see("Before.");
  say("After the kill.");
  await world.killEngine();
  await ui.see("After the kill.");
  await ui.click("Cancel run");
  await ui.state("cancelled");
  using site = Bun.serve({ hostname: "203.0.113.20", port: 0, fetch: () => new Response() });
  world.model.setScript(shellThenSay([`curl -s ${site.url} || true`], "At last."));
  await ui.click("Resume");
  await ui.see("At last.");
  await ui.state("completed");
  await ui.see("The network limit refused 203.0.113.20");
  expect(await ui.texts(".markdown")).toEqual(["Before.", "After the kill.", "At last."]);
  const live = await ui.texts(".transcript > *");
  await browser.page.reload();
  await ui.see("At last.");
  expect(await ui.texts(".transcript > *")).toEqual(live);
});

test("a question, an approval and a gate come first in the list, and are answered", async () => {
  const { page } = browser;
  const path = join(await connectFiles(world, "files"), "new.txt");
  const options = ["Red", "Blue"].map((label) => ({ label, description: label }));
  const questions = [{ question: "Which colour?", header: "Colour", options, multiSelect: false }];
  world.model.setScript(({ prompt, userTexts, toolResults, hasShell }) => {
    if (!hasShell || toolResults.length > 0 || prompt.includes("Blue")) return { text: `Heard: ${prompt}` };
    if (userTexts.join().includes("Paint")) return { tool: "AskUserQuestion", input: { questions } };
    return hubCall("files_write_file", { path, content: userTexts.join().includes("Spoil") ? "spoilt" : "written" });
  });
  const claude = ["--harness", "claude-code", "--model", "claude-sonnet-4-6", "--no-verify"];
  const graph = {
    nodes: [{ id: "edit", run: "echo 1 > one" }],
    gates: [{ id: "look", question: "Ship it?", choices: ["ship"] }],
    entry: ["edit"],
    edges: [
      route("edit", "look"),
      route("look", { finish: "shipped" }, { when: { pointer: "/choice", equals: "ship" } }),
    ],
  };
  const [, , , gated] = await Promise.all([
    tangle("agent", "prompt", "Paint it", ...claude),
    tangle("agent", "prompt", "Spoil it", ...claude, "--connection", "files:write_file"),
    tangle("agent", "prompt", "Write it", ...claude, "--connection", "files:write_file"),
    tangle("graph", "run", graphFile(world, graph), "--from", "."),
  ]);
  expect(gated).toMatchObject({ status: "waiting" });
  await page.goto(`${origin}/ui`);
  await ui.see("Needs you", "section");
  expect((await ui.texts("[aria-label='Needs you'] .badge")).sort()).toEqual([
    "approval",
    "approval",
    "question",
    "waiting",
  ]);
  await expectNoFaults();
  const listed = (...tasks: string[]) =>
    until(async () => Bun.deepEquals((await ui.texts(".run .name")).sort(), tasks), `the list to be ${tasks}`);
  await page.getByLabel("Agent").selectOption("claude-code");
  await listed("Paint it", "Spoil it", "Write it");
  await page.getByLabel("Search runs").fill("paint");
  await listed("Paint it");
  await page.getByLabel("State").selectOption("completed");
  await ui.see("No run matches");
  await page.goBack();

  await page.getByRole("link", { name: "Paint it" }).click();
  await page.getByLabel("Your answer").fill("Blue");
  await ui.click("Send");
  await ui.see("Heard: Blue");
  await ui.follow("Runs");
  await page.getByRole("link", { name: "Spoil it" }).click();
  await ui.click("Deny");
  await ui.state("failed");
  await ui.follow("Runs");
  await page.getByRole("link", { name: "Write it" }).click();
  await ui.see('"content": "written"', ".ask");
  await expectNoFaults();
  expect(existsSync(path)).toBe(false);
  await ui.click("Approve and continue");
  await ui.state("completed");
  expect(await Bun.file(path).text()).toBe("written");

  await visit(gated.runId);
  await page.locator(".box.gate.waiting").waitFor();
  await page.locator(".picture a").first().click();
  await ui.see("one", ".visit");
  await expectNoFaults();
  await ui.click("ship");
  await page.locator(".box.gate.finished").waitFor();
  await ui.state("completed");
  await page.goto(`${origin}/ui?status=needs-user`);
  await ui.see("No run matches");
});

test("a batch shows its matrix and compares two results, a team its tree, and usage its chart", async () => {
  const { page } = browser;
  const moves = [{ tool: "spawn_worker", input: { task: "Mend it" } }];
  world.model.setScript((turn) => {
    const { tools, toolResults, model } = turn;
    if (turn.prompt.includes("Try twice")) return shellThenSay([`touch ${crypto.randomUUID()}`], "Tried.")(turn);
    if (!tools.includes("spawn_worker"))
      return shellThenSay([model.startsWith("gpt") ? "touch no" : FIX], "Tried.")(turn);
    const isOver = toolResults.at(-1)?.includes('"running":[]');
    const last = isOver
      ? { tool: "submit_result", input: { summary: "All done." } }
      : { tool: "await_event", input: {} };
    return moves[toolResults.length] ?? last;
  });
  const tasks = join(world.write("tasks", { "one.json": '[{"id": "sum", "message": "Mend it"}]' }), "one.json");
  const backends = ["--backend", "a=pi:anthropic/claude-sonnet-4-6", "--backend", "b=pi:openai/gpt-5.5"];
  const [batch, team, tried] = await Promise.all([
    tangle("batch", "run", "--tasks", tasks, ...backends),
    tangle("supervise", "Share it out", "--harness", "claude-code"),
    tangle("agent", "prompt", "Try twice", "--attempts", "2", "--verify", "true"),
  ]);
  await visit(batch.runId);
  await ui.see("No winner");
  expect(await ui.texts("#grid .mark")).toEqual(["✓", "✗"]);
  await expectNoFaults();
  await ui.follow("sum on a: passed");
  await ui.see("Tried.");
  await page.getByLabel("Compare with").selectOption("sum/b");
  await until(async () => (await ui.texts(".even .path")).join() === "sum.js,no");
  await expectNoFaults();

  await visit(team.runId);
  await ui.see("merged", ".tree");
  await ui.see("sum.js", ".pane");
  await expectNoFaults();

  // Words about one attempt's diff must not reach another.
  await visit(tried.runId);
  const other = await page.getByLabel("Compare with").locator("option").last().innerText();
  await tangle("apply", tried.runId, "--result", other);
  await page.getByLabel("Follow-up").fill("Go on");
  await ui.click("Send");
  await ui.see(`you applied ${other}`, ".composer");

  await ui.follow("Usage");
  await ui.follow("By agent");
  await ui.see("claude-code", "tbody");
  const { byAgent } = await tangle("usage");
  expect(await ui.texts("tbody td:nth-child(3)")).toEqual(byAgent.map((row) => row.totalTokens.toLocaleString("en")));
  expect(await page.locator(".plot i").count()).toBeGreaterThanOrEqual(byAgent.length);
  await expectNoFaults();
});

test("a fleet shows its agents and their changes while they work, and no sandbox once it has none", async () => {
  const { page } = browser;
  const release = Promise.withResolvers<void>();
  const write = `printf %030000d 0 | tr 0 x > min.js; printf a > "$(printf 'bad\\377.txt')"`;
  world.model.setScript(async (turn) => {
    if (turn.toolResults.length > 0) await release.promise;
    return shellThenSay([write], "Written.")(turn);
  });
  const { runId } = await tangle("fleet", "run", "Write", "--agents", "1", "--harness", "pi", "--detach");
  await visit(runId);
  await ui.see("running", ".tree");
  await ui.see("min.js", ".pane");
  release.resolve();
  await ui.see("Written.", ".tree");
  await ui.state("completed");
  await page.getByRole("button", { name: "Terminal" }).waitFor({ state: "detached" });
  expect([await page.locator(".file").count(), await page.locator(".file [type=checkbox]").count()]).toEqual([2, 1]);
});

test("`ui stop` ends the process, and the page says so", async () => {
  await ui.follow("Runs");
  expect([await tangle("ui", "stop"), await tangle("ui", "stop")]).toEqual([{ stopped: true }, { stopped: false }]);
  await ui.see("The connection is lost");
  await until(() => !existsSync(`/proc/${served.pid}/fd/1`));
  using taken = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch: () => new Response() });
  const { error } = await tangle("ui", "--no-open", "--port", `${taken.port}`);
  expect(error.what).toBe(`Cannot listen on port ${taken.port}`);

  const foreground = world.start(["ui", "--foreground", "--no-open"], { cwd: world.cwd });
  const [address, token] = (await until(() => foreground.output("stdout").trim())).split("#token=");
  const reply = await fetch(new URL("/local/folder", address), { headers: { authorization: `Bearer ${token}` } });
  expect(await reply.json()).toEqual({ folder: world.cwd });
});
