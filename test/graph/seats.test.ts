import { expect, test } from "bun:test";
import { join } from "node:path";
import { resetTimeIn } from "../../src/api/usage-limit.ts";
import { TangleError } from "../../src/base/errors.ts";
import { candidateBackends } from "../../src/graph/seats/resolver.ts";
import { findSeats } from "../../src/graph/seats/seats.ts";
import { FILESYSTEM_SERVER, hubCall } from "../hub/support.ts";
import { createSubscriber, LOGIN_FILES, saveLogin } from "../logins/vendor.ts";
import { createWorld, REAL_KEY, until, type World } from "../support/world.ts";
import { openWindow } from "../terminal/tmux.ts";

const NO_KEYS = { ANTHROPIC_API_KEY: undefined, OPENAI_API_KEY: undefined };
const SONNET = "claude/claude-sonnet-4-6";

/** The arguments that run a graph of this one node. */
async function graphOf(world: World, node: object) {
  const graph = {
    nodes: [{ id: "writer", ...node }],
    entry: [{ node: "writer", task: "Write" }],
    edges: [],
    budget: { maxIterations: 5, maxTokens: 200_000 },
    check: { pointer: "/writer", exists: true },
  };
  const repo = await world.repo({ "one.graph.json": JSON.stringify(graph) });
  return ["graph", "run", join(repo, "one.graph.json"), "--from", repo];
}

test("hazard 12: a limit notice moves a node to its next seat, and an answer about limits stands", async () => {
  await using world = createWorld();
  const answer = "You have reached your retry limit of 5, so it resets at 3pm now.";
  world.model.setScript(({ model }) => ({
    text: model.includes("opus") ? "You've hit your limit · resets in 3 hours" : answer,
  }));
  const run = await graphOf(world, { seat: ["claude/claude-opus-4-6", `${SONNET}@low`] });
  const { json } = await world.ok([...run, "--json"]);
  expect([json.output, json.visits[0].seat]).toEqual([{ writer: answer }, "claude-code/claude-sonnet-4-6@low"]);
  expect(world.model.requests.at(-1)?.body.output_config.effort).toBe("low");
});

test("hazard 12: with no other seat it waits, shows until when, and stops at Ctrl-C", async () => {
  await using world = createWorld();
  const resetAt = new Date(Math.ceil(Date.now() / 1000 + 7200) * 1000);
  const notices = [
    "You've hit your usage limit. Try again in 1 second.",
    `Claude AI usage limit reached|${+resetAt / 1000}`,
  ];
  world.model.setScript(({ hasShell }) => ({ text: (hasShell && notices.shift()) || "An answer" }));
  const running = world.start([...(await graphOf(world, { seat: SONNET })), "--json"]);
  await until(() => running.output("stderr").match(/until/g)?.length === 2);
  const [{ runId }] = (await world.ok(["graph", "list", "--json"])).json.runs;
  const { visits } = (await world.tangle(["graph", "inspect", runId, "--json"])).json;
  expect(visits[0].waitingUntil).toBe(resetAt.toISOString());
  running.child.kill("SIGINT");
  expect((await running.finished).exitCode).toBe(130);
});

test("a seat that is not installed or whose key is rejected gives way to the next", async () => {
  await using world = createWorld({ env: { OPENAI_API_KEY: "dummy-wrong-key" } });
  const run = await graphOf(world, { seat: ["amp", "codex/gpt-5.5", SONNET] });
  const { json, stderr } = await world.ok([...run, "--json"]);
  expect(json.visits[0].seat).toBe("claude-code/claude-sonnet-4-6");
  expect(stderr).toMatch(/amp is not installed.*openai rejected the key/s);
});

test("the seat command picks an account, and is asked again at a limit", async () => {
  await using world = createWorld({ env: NO_KEYS });
  for (const account of ["first", "second"])
    await world.ok(["login", "claude-code", "--token", "--account", account], { stdin: REAL_KEY });
  world.write("bin", { pick: '#!/bin/sh\n[ -e ~/asked ] && echo second || echo first\necho "$1|$2" >> ~/asked' });
  const notices = ["Weekly limit reached ∙ resets in 2 days"];
  world.model.setScript(({ hasShell }) => ({ text: (hasShell && notices.shift()) || "An answer" }));
  const flags = ["--seat", SONNET, "--seat-command", "pick", "--seat-credential", "a $(b)", "--json"];
  const { json } = await world.ok([...(await graphOf(world, { seat: "codex" })), ...flags]);
  expect([json.output.writer, json.visits[0].seat]).toEqual(["An answer", "claude-code/claude-sonnet-4-6 (second)"]);
  expect(await world.sh("cat asked")).toBe("claude-code|a $(b)\n".repeat(2));
});

test("what is missing is refused before anything is spent, with the command that mends it", async () => {
  await using world = createWorld();
  world.write("bin", { broken: "#!/bin/sh\necho No accounts >&2; exit 3", chatty: "#!/bin/sh\necho a secret" });
  const run = await graphOf(world, { seat: SONNET, needs: ["notes"] });
  const refusal = async (flags: string[], env = {}) => {
    const { exitCode, json } = await world.tangle([...run, "--json", ...flags], { env });
    return [exitCode, json.error.code, json.error.fix?.command ?? ""].join(" ");
  };
  expect(await refusal([], NO_KEYS)).toBe("77 CREDENTIALS_MISSING tangle login claude-code");
  expect(await refusal(["--seat-account", "work"])).toBe(
    "77 CREDENTIALS_MISSING tangle login claude-code --account work",
  );
  expect(await refusal([])).toBe("77 CONNECTION_REQUIRED tangle hub connect notes -- <command>");
  expect(await refusal(["--seat", "amp"])).toStartWith("69 SEAT_NONE_DETECTED");
  const complaints = { broken: "No accounts", chatty: "printed no account id", absent: "there is no absent" };
  for (const [program, complaint] of Object.entries(complaints)) {
    const { exitCode, stderr } = await world.tangle([...run, "--seat-command", program]);
    expect([exitCode, stderr]).toEqual([64, expect.stringContaining(complaint)]);
    expect(stderr).not.toContain("secret");
  }
  expect(world.model.requests).toEqual([]);
});

test.each(["missing", "rejected"])("on a terminal a %s login is started, and the run carries on", async (state) => {
  await using world = await createSubscriber();
  if (state === "rejected") saveLogin(world, "pi", { access: "stale", refresh: "stale", id: "", expires: 4e12 });
  world.model.setScript(() => ({ text: "Written" }));
  // No real agent's login can finish without its vendor.
  world.write("bin", {
    pi: `#!/bin/sh
[ $# = 0 ] || { PATH=$(dirname "$(command -v codex)"):$PATH; exec pi "$@"; }
echo "Your code?"; read -r code
echo '${JSON.stringify(LOGIN_FILES.pi[1](world.vendor.issue()))}' > "$PI_CODING_AGENT_DIR/auth.json"`,
  });
  await using window = await openWindow(world);
  const ended = await window.tangle(...(await graphOf(world, { seat: "pi" })));
  await window.sees("Your code?");
  await window.enter("heron");
  expect(await ended()).toMatchObject({ exitCode: 0, text: expect.stringContaining("Written") });
});

test("on a terminal a missing connection is asked for, and the node gets its tools", async () => {
  await using world = createWorld();
  const folder = world.write("served", { "note.txt": "herons wade" });
  world.model.setScript(({ hasShell, toolResults: [read] }) =>
    hasShell && !read ? hubCall("notes_read_text_file", { path: join(folder, "note.txt") }) : { text: read ?? "Title" },
  );
  await using window = await openWindow(world);
  const ended = await window.tangle(...(await graphOf(world, { seat: SONNET, needs: ["notes"] })));
  await window.sees("This graph needs notes");
  await window.enter(`node ${FILESYSTEM_SERVER} '${folder}'`);
  await window.sees("your variables");
  await window.press("Enter");
  expect(await ended()).toMatchObject({ exitCode: 0, text: expect.stringContaining("herons wade") });
});

test("--seat comes before the node's seats, and those before the profile's", () => {
  const authored = { harness: "codex", provider: "openai", model: "gpt-5.5", selector: { kind: "seat", id: "work" } };
  const profile = { harness: "codex", model: { default: "gpt-5.5" }, seats: [{ ...authored, tools: { bash: false } }] };
  const node = { kind: "agent", id: "a", profile } as never as Parameters<typeof candidateBackends>[0];
  const seated = { ...node, seats: [{ harness: "pi" as const }] };
  expect(candidateBackends(node, undefined)).toMatchObject([
    { type: "codex", account: "work", model: { model: "openai/gpt-5.5" } },
  ]);
  expect(candidateBackends(seated, undefined)).toEqual([
    { type: "pi", profile: { model: {}, tools: { bash: false } } },
  ]);
  expect(candidateBackends(seated, { harness: "opencode" })).toMatchObject([{ type: "opencode" }]);
});

test("a seat that is always at its limit is given up on", async () => {
  const node = { kind: "agent", id: "a" } as const;
  const seats = await findSeats([node], {}, { select: async () => ({ harness: "pi" }) } as never);
  const limit = new TangleError("PROVIDER_RATE_LIMITED", "Try again in 1 ms");
  const terms = { signal: AbortSignal.timeout(5000), onWait() {} };
  let turns = 1;
  while (await seats.recover(node, await seats.take(node, terms), limit)) turns++;
  expect(turns).toBe(6);
});

test.each([
  ["You've hit your limit · resets 3pm (America/New_York)", "2026-03-07T20:00Z"],
  ["5-hour limit reached ∙ resets 9:30am (America/New_York)", "2026-03-08T13:30Z"],
  ["Session limit reached ∙ resets 6pm (UTC)", "2026-03-07T18:00Z"],
  ["Weekly limit reached ∙ resets Mar 12, 10am (Asia/Kolkata)", "2026-03-12T04:30Z"],
  ["You've hit your usage limit. Try again at Mar 9th, 2026 12:05 AM (UTC).", "2026-03-09T00:05Z"],
  ["Upgrade to Pro, or try again in 2 days 3 hours 5 minutes.", "2026-03-09T21:10Z"],
  ["You have hit your ChatGPT usage limit (plus plan). Try again in ~25 min.", "2026-03-07T18:30Z"],
  ["You're out of usage. Try again later.", undefined],
])("the reset time of %s", (notice, time) => {
  expect(resetTimeIn(notice, Date.parse("2026-03-07T18:05Z"))).toBe(time && Date.parse(time));
});
