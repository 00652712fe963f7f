import { expect, test } from "bun:test";
import { CALL_MODEL, standIn } from "../batch/support.ts";
import { createSubscriber, saveLogin } from "../logins/vendor.ts";
import { type Reply, type Script, shellThenSay } from "../support/scripted-model.ts";
import { createWorld, REAL_KEY, until, type World } from "../support/world.ts";
import { openWindow } from "../terminal/tmux.ts";

const spawn = (task: string) => ({ tool: "spawn_worker", input: { task } });
const AWAIT = { tool: "await_event", input: {} };
const SUBMIT = { tool: "submit_result", input: { summary: "All done." } };

/** The supervisor makes its opening moves, waits until nobody runs, then submits. Other calls go to `worker`. */
function script(world: World, opening: Reply[], worker: Script = () => ({ text: "Done." })) {
  world.model.setScript((turn) => {
    if (!turn.tools.includes("spawn_worker")) return worker(turn);
    const { toolResults } = turn;
    return opening[toolResults.length] ?? (toolResults.at(-1)?.includes('"running":[]') ? SUBMIT : AWAIT);
  });
}

const WRITES_ITS_PROMPT = `echo "$prompt" > "$prompt.txt"\n${CALL_MODEL}\nanswer done`;
const run = async (world: World, ...flags: string[]) =>
  world.tangle(["supervise", "Work", "--json", ...flags], { cwd: await world.repo() });
const paths = ({ changes }: { changes: { files: { path: string }[] } }) => changes.files.map(({ path }) => path);
const sandboxCount = async (world: World) => (await world.ok(["sandbox", "list", "--json"])).json.length;

test("two real workers at the default budget end in one merged, verified diff", async () => {
  await using world = createWorld();
  const repo = await world.repo({ "list.txt": "1\n2\n3\n4\n5\n" });
  script(world, [spawn("1s/1/one/"), spawn("5s/5/five/")], (turn) =>
    shellThenSay([`sed -i '${turn.prompt}' list.txt`], "Done.")(turn),
  );
  const { json } = await world.ok(
    ["supervise", "Spell", "--verify", "grep one list.txt && grep five list.txt", "--no-protect", "--json"],
    { cwd: repo },
  );
  expect([json.status, json.verification.passed, json.usage]).toEqual(["completed", true, world.model.served]);
  expect(json.workers.map(({ status }: { status: string }) => status)).toEqual(["merged", "merged"]);
  expect([json.budget.reserved.tokens, await sandboxCount(world)]).toEqual([0, 1]);
  await world.ok(["sandbox", "apply", json.sandboxId]);
  expect(await world.sh("cat list.txt", repo)).toBe("one\n2\n3\n4\nfive\n");
});

test("a conflict goes to a worker, again if it leaves the markers", async () => {
  await using world = createWorld();
  standIn(
    world,
    `case "$prompt" in
    Other*) grep -q '^<<<<<<<' README.md && [ -e ~/tried ] && echo both > README.md; touch ~/tried;;
    *) echo "$prompt" > README.md; ${CALL_MODEL};;
  esac; answer done`,
  );
  const both = Promise.withResolvers<void>();
  script(world, [spawn("a"), spawn("b")], async ({ prompt }) => {
    if (prompt === "b") both.resolve();
    await both.promise;
    return { text: "Done." };
  });
  const { json, stderr } = await run(world, "--max-workers", "2");
  expect([json.status, stderr.match(/resolving conflicts/g)?.length]).toEqual(["completed", 2]);
  expect(await world.exec(json.sandboxId, "cat README.md")).toBe("both\n");
});

test.each(["SIGKILL", "SIGINT"] as const)("after %s a run resumes, repeating nothing that finished", async (signal) => {
  await using world = createWorld();
  standIn(world, WRITES_ITS_PROMPT);
  const asked: string[] = [];
  script(world, [spawn("a"), AWAIT, spawn("b")], ({ prompt }) =>
    asked.push(prompt) === 2 ? { hang: true } : { text: "Done." },
  );
  const first = world.start(["supervise", "Work"], { cwd: await world.repo() });
  await until(() => asked.length === 2 && world.model.requests.length === 6);
  const resume = ["supervise", "--json", "--resume", /run_\w+/.exec(first.output("stderr"))?.[0] as string];
  expect((await world.tangle(resume)).json.error.code).toBe("IN_PROGRESS");
  first.child.kill(signal);
  expect((await first.finished).exitCode).toBe(signal === "SIGINT" ? 130 : 137);
  const { json } = await world.ok(resume);
  expect([paths(json), asked]).toEqual([
    ["a.txt", "b.txt"],
    ["a", "b", "b"],
  ]);
  expect(json.usage).toEqual(world.model.served);
  expect((await world.ok(resume)).json.changes).toEqual(json.changes);
});

test("a spent budget keeps the partial work, and a higher cap goes on from it", async () => {
  await using world = createWorld();
  standIn(world, `touch partial.txt; while true; do ${CALL_MODEL}; done`);
  script(world, [spawn("a"), ...Array(9).fill(AWAIT)]);
  const { exitCode, json } = await run(world, "--max-iterations", "6");
  expect([exitCode, json.status, paths(json)]).toEqual([1, "budget_exhausted", ["partial.txt"]]);
  const calls = world.model.requests.filter(({ path }) => path === "/v1/messages");
  expect([calls.length, await sandboxCount(world)]).toEqual([6, 1]);

  await world.exec(json.sandboxId, "touch mine.txt");
  const resume = (...flags: string[]) => world.tangle(["supervise", "--json", "--resume", json.runId, ...flags]);
  expect((await resume()).json.error.fix.command).toEndWith("--max-iterations 12");
  expect((await resume("--max-iterations", "5")).exitCode).toBe(64);
  standIn(world, `cat partial.txt mine.txt && touch rest.txt; answer done`);
  const moves = [{ tool: "cancel_worker", input: { workerId: "w1" } }, AWAIT, spawn("b"), AWAIT, SUBMIT];
  world.model.setScript(() => moves.shift() as Reply);
  const { json: raised } = await resume("--max-iterations", "12");
  expect([raised.status, paths(raised)]).toEqual(["completed", ["mine.txt", "partial.txt", "rest.txt"]]);
  expect([raised.budget.spent.iterations, raised.usage]).toEqual([11, world.model.served]);
});

test("through the router, a failed check goes back to the model, which steers", async () => {
  await using world = createWorld();
  Object.assign(world.env, { TANGLE_ROUTER_URL: `${world.model.url}/router/v1`, TANGLE_API_KEY: REAL_KEY });
  standIn(world, WRITES_ITS_PROMPT);
  script(world, [spawn("a"), AWAIT, SUBMIT, { tool: "steer_agent", input: { workerId: "w1", instruction: "b" } }]);
  const { json } = await run(world, "--model", "anthropic/claude-sonnet-4-6", "--verify", "cat b.txt");
  expect([json.status, paths(json)]).toEqual(["completed", ["a.txt", "b.txt"]]);
  const last = world.model.requests.at(-1);
  expect([last?.path, last?.body.model]).toEqual(["/router/v1/chat/completions", "anthropic/claude-sonnet-4-6"]);
  expect(last?.raw).toContain("The check (cat b.txt) failed");
});

test("the supervisor speaks the Responses API too", async () => {
  await using world = createWorld();
  const providers = { own: { baseUrl: world.model.url, apis: ["responses", "messages"], apiKeyEnv: "OPENAI_API_KEY" } };
  world.write(".tangle", { "config.json": JSON.stringify({ providers }) });
  standIn(world, WRITES_ITS_PROMPT);
  script(world, [spawn("a")]);
  const { json } = await run(world, "--model", "own/some-model");
  expect([json.status, paths(json), world.model.requests[0]?.api]).toEqual(["completed", ["a.txt"], "responses"]);
});

test("with only a subscription, a real agent supervises over MCP, across a kill", async () => {
  await using world = await createSubscriber();
  saveLogin(world, "claude-code", world.vendor.issue());
  let killed = false;
  let working = false;
  world.model.setScript((turn) => {
    if (!turn.prompt.includes("You supervise")) {
      working ||= turn.hasShell;
      return killed ? shellThenSay(["touch a.txt"], "Done.")(turn) : { hang: true };
    }
    if (!turn.hasShell) return { text: "A title" };
    const move = [...(killed ? [] : [spawn("a")]), AWAIT, SUBMIT][turn.toolResults.length];
    return move ? { ...move, tool: `mcp__tangle__${move.tool}` } : { text: "Delivered." };
  });
  const first = world.start(["supervise", "Work"], { cwd: await world.repo() });
  await until(() => working);
  first.child.kill("SIGKILL");
  const { stderr } = await first.finished;
  killed = true;
  const { json } = await world.ok(["supervise", "--json", "--resume", /run_\w+/.exec(stderr)?.[0] as string]);
  expect([json.status, paths(json), json.costUsd, json.workers.length]).toEqual(["completed", ["a.txt"], null, 1]);
  expect(await sandboxCount(world)).toBe(1);
});

test("a terminal shows the tree, and a cancelled worker's changes are dropped", async () => {
  await using world = createWorld();
  standIn(world, WRITES_ITS_PROMPT);
  const seen = Promise.withResolvers<void>();
  const aboutSecond = (tool: string) => ({ tool, input: { workerId: "w2" } });
  const opening = [spawn("a"), spawn("b"), AWAIT, aboutSecond("observe_agent"), aboutSecond("cancel_worker")];
  script(world, opening, ({ prompt }) =>
    prompt === "b" ? { hang: true } : seen.promise.then(() => ({ text: "Done." })),
  );
  await using window = await openWindow(world, { cols: 80 });
  const ended = await window.tangle("supervise", "Work", "--from", await world.repo());
  await window.sees(/supervisor +await_event.*\n +├─ w1 +running.*\n +└─ w2 +running/);
  seen.resolve();
  const { text, exitCode } = await ended();
  expect(exitCode).toBe(0);
  expect(text).toMatch(/└─ w2 +cancelled.*a\.txt.*1 file changed/s);
  expect(text).not.toContain("running");
});

test("a worker's question reaches the supervisor, whose answer goes on in the same conversation", async () => {
  await using world = createWorld();
  const options = ["red", "blue"].map((label) => ({ label, description: label }));
  const questions = [{ question: "Which colour?", header: "Colour", multiSelect: false, options }];
  const answer = { tool: "steer_agent", input: { workerId: "w1", instruction: "blue" } };
  script(world, [spawn("Paint"), AWAIT, answer], (turn) =>
    turn.prompt === "blue"
      ? shellThenSay(["touch blue.txt"], "Done.")(turn)
      : { tool: "AskUserQuestion", input: { questions } },
  );
  const { json } = await run(world);
  expect([json.status, paths(json)]).toEqual(["completed", ["blue.txt"]]);
  expect(world.model.requests.at(-1)?.raw).toMatch(/awaiting_question.*Which colour/);
});

test("a detached run is waited for, read, applied and deleted like any other, and its usage stays", async () => {
  await using world = createWorld();
  standIn(world, WRITES_ITS_PROMPT);
  script(world, [spawn("a")]);
  const cwd = await world.repo();
  const json = async (...args: string[]) => (await world.ok([...args, "--json"], { cwd })).json;
  const { runId } = await json("supervise", "Work", "--verify", "cat a.txt", "--detach", "--name", "team");
  const { totalTokens } = await json("runs", "wait", "team");
  expect(totalTokens).toBe(world.model.served.totalTokens);
  expect((await json("runs", "list")).runs).toMatchObject([{ id: runId, kind: "supervise", verdict: "passed" }]);
  expect((await world.ok(["runs", "logs", runId])).stdout).toMatch(/w1: working.*w1: merged/s);
  expect((await world.ok(["runs", "show", runId])).stdout).toMatch(/All done\..*└─ w1 +merged/s);
  expect((await json("apply")).files).toEqual(["a.txt"]);
  await json("runs", "delete", runId, "--force");
  expect(await sandboxCount(world)).toBe(0);
  expect(await json("usage")).toMatchObject({
    totalTokens,
    byProject: [{ project: cwd }],
    byAgent: [{ agent: "supervisor" }, { agent: "claude-code", calls: 1 }],
  });
});

test("a supervisor's call that was charged and gave no answer is in its total", async () => {
  const usage = { type: "message_start", message: { usage: { input_tokens: 500, output_tokens: 1 } } };
  const events = `data: ${JSON.stringify(usage)}\n\ndata: {"type":"message_stop"}\n\n`;
  const fetch = () => new Response(events, { headers: { "content-type": "text/event-stream" } });
  using provider = Bun.serve({ hostname: "127.0.0.1", port: 0, fetch });
  await using world = createWorld({ env: { ANTHROPIC_BASE_URL: provider.url.origin } });
  const { json } = await run(world, "--harness", "claude-code");
  const { totalTokens } = (await world.ok(["usage", "--json"])).json;
  expect([json.status, json.usage.totalTokens, totalTokens > 0]).toEqual(["failed", totalTokens, true]);
});
