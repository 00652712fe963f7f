// The agents' real interfaces, under tmux.
import { Database } from "bun:sqlite";
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { createWorld, until } from "../support/world.ts";
import { openWindow } from "../terminal/tmux.ts";

const world = createWorld();
let box: string;
const prompts: string[] = [];

/** What quits each one, and what interrupts its turn: opencode always asks twice. */
const KEYS = {
  "claude-code": { quit: "/exit", interrupts: 1 },
  codex: { quit: "/quit", interrupts: 1 },
  opencode: { quit: "/exit", interrupts: 2 },
  pi: { quit: "/quit", interrupts: 1 },
  "kimi-code": { quit: "/exit", interrupts: 1 },
};

beforeAll(async () => {
  world.model.setScript(({ prompt, userTexts, hasShell, toolResults }) => {
    if (!hasShell) return { text: "A title" };
    prompts.push(prompt);
    const [, word, harness] = [...prompt.matchAll(/\b(write|stall|recall)-([\w-]+)/g)].at(-1) ?? [];
    if (word === "stall") return { hang: true, text: "Pondering at length\n\nand then some" };
    if (word === "write" && toolResults.length === 0) return { shell: `echo made > ${harness}.txt` };
    if (word === "write") return { text: "The file is made." };
    const earlier = userTexts.join(" ").match(/\bwrite-[\w-]+/)?.[0];
    return { text: `Remembered ${earlier}, heard ${/END\d+/.exec(prompt)?.[0]}.` };
  });
  box = await world.create("--from", await world.repo());
});
afterAll(() => world[Symbol.asyncDispose]());

const sessionsOf = async (harness: string) =>
  (await world.ok(["agent", "sessions", box, "--json"])).json.filter((one) => one.harness === harness);

/** The folder is looked at only once no turn is running. */
const whyNotApplied = async () =>
  (await world.tangle(["sandbox", "apply", box, "--to", world.write("empty", {}), "--json"])).json.error.details.reason;

describe.each(Object.entries(KEYS))("%s", (harness, { quit, interrupts }) => {
  test("takes a turn, survives a detach and Ctrl-C, and is continued headless", async () => {
    await using window = await openWindow(world);
    const submit = async (text: string) => {
      await window.type(text);
      await window.sees(text);
      // An Enter that comes hard on other characters is taken as part of a paste.
      await window.press("End");
      await window.press("Enter");
    };
    const before = await window.modes();
    const flags = ["--interactive", "--harness", harness, "--system-prompt", `Be terse, ${harness}.`];
    const detached = await window.tangle("agent", "prompt", box, `/help with write-${harness}`, ...flags);
    await window.sees("The file is made.");
    expect(await world.exec(box, `cat ${harness}.txt`)).toBe("made\n");
    expect(world.model.requests.some(({ raw }) => raw.includes(`Be terse, ${harness}.`))).toBe(true);

    await window.press("C-]");
    expect(await detached()).toMatchObject({ exitCode: 0, text: expect.stringContaining("still running") });
    expect(await window.modes()).toBe(before);
    const [{ sessionId, ...session }] = await sessionsOf(harness);
    expect(session).toMatchObject({ kind: "interactive", state: "running" });
    const beside = await world.tangle(["agent", "prompt", box, "Hello", "--session", sessionId, "--json"]);
    expect(beside.json.error.code).toBe("IN_PROGRESS");

    const exited = await window.tangle("agent", "attach", box, "--session", sessionId);
    await window.sees("The file is made.");
    await submit(`stall-${harness}`);
    await window.sees("Pondering at length");
    expect(await whyNotApplied()).toBe("turn-running");
    for (let pressed = 0; pressed < interrupts; pressed++) await window.press("C-c");
    await window.sees(/interrupted|aborted/i);
    await submit(`recall-${harness} END1`);
    await window.sees(`Remembered write-${harness}, heard END1.`);
    expect(await whyNotApplied()).toBe("other-project");

    await submit(quit);
    const { text, exitCode } = await exited();
    expect(text).toMatch(/Tokens +[\d,]+ in, \d+ out/);
    expect(text).toContain(`tangle sandbox apply ${box}`);
    expect(exitCode).toBe(0);
    expect(await window.modes()).toBe(before);

    const headless = await world.ok(["agent", "prompt", box, `recall-${harness} END2`, "--session", sessionId]);
    expect(headless.stdout).toContain(`Remembered write-${harness}, heard END2.`);
  });

  test("takes over a headless conversation, with a prompt too large for an argument", async () => {
    const first = await world.ok(["agent", "prompt", box, `write-${harness}`, "--harness", harness, "--json"]);
    const lines = Array.from({ length: 3000 }, (_, line) => `- line ${line} of a long "task" for ${harness}, é`);
    const prompt = `${lines.join("\n")}\nrecall-${harness} END3 @README.md`;
    const args = ["agent", "prompt", box, "-", "--interactive", "--json", "--session", first.json.sessionId];
    const started = await world.ok(args, { stdin: prompt });
    expect(started.json).toMatchObject({ state: "running", sessionId: first.json.sessionId, harness, sandboxId: box });

    await using window = await openWindow(world);
    await window.tangle("agent", "attach", box, "--session", first.json.sessionId);
    await window.sees(`Remembered write-${harness}, heard END3.`);
    expect(prompts.some((heard) => heard.includes(prompt))).toBe(true);

    await world.ok(["sandbox", "stop", box]);
    await window.sees("its sandbox was stopped");
    expect((await sessionsOf(harness)).at(-1).state).toBe("stopped");
  });
});

test("a profile takes effect, and its conversation survives the engine's death", async () => {
  const profile = { harness: "claude-code", prompt: { instructions: ["Mind the marmots."] } };
  const file = `${world.write("profiles", { "keeper.json": JSON.stringify(profile) })}/keeper.json`;
  await using window = await openWindow(world);
  const ended = await window.tangle("agent", "prompt", box, "write-kept", "--interactive", "--profile", file);
  await window.sees("The file is made.");
  expect(world.model.requests.some(({ raw }) => raw.includes("Mind the marmots."))).toBe(true);
  using database = new Database(`${world.tangleHome}/state.db`, { readonly: true });
  await until(() => database.query("SELECT doc ->> 'nativeId' AS id FROM sessions ORDER BY rowid DESC").get().id);
  await world.killEngine();
  expect((await ended()).text).toMatch(/Cost +.*The terminal was lost/s);
  const { sessionId, state } = (await sessionsOf("claude-code")).at(-1);
  expect(state).toBe("lost");
  const { stdout } = await world.ok(["agent", "prompt", box, "recall-kept END4", "--session", sessionId]);
  expect(stdout).toContain("Remembered write-kept");
});

test("a refused key, and an agent that fails at once, end with their reason", async () => {
  await using broken = createWorld({ env: { ANTHROPIC_API_KEY: "dummy-wrong-key" } });
  broken.write("bin", { pi: "#!/bin/sh\necho cannot load its theme; exit 3\n" });
  const id = await broken.create();
  await using window = await openWindow(broken);
  const prompt = async (harness: string) =>
    (await window.tangle("agent", "prompt", id, "Hello", "--interactive", "--harness", harness))();
  expect((await prompt("claude-code")).exitCode).toBe(77);
  expect(await prompt("pi")).toMatchObject({
    exitCode: 1,
    text: expect.stringMatching(/pi exited with code 3.*cannot load its theme/s),
  });
});

test.each([
  ["amp", "amp", /typed .*Say hello/],
  ["hermes", "hermes", /given chat .*-q Say hello/],
  ["prime", "prime-agent", /given .*-- Say hello/],
])("a stand-in for %s gets its prompt", async (harness, program, expected) => {
  await using other = createWorld({ env: { AMP_API_KEY: "dummy-amp-key" } });
  const script = String.raw`printf '\033[?2004h'; echo "given $*"; read -r line; echo "typed $line" | cat -v; read -r line`;
  other.write("bin", { [program]: `#!/bin/sh\n${script}\n` });
  other.write(".tangle", { "config.json": JSON.stringify({ loginsInside: ["amp"] }) });
  await using window = await openWindow(other);
  await window.tangle("agent", "prompt", await other.create(), "Say hello", "--interactive", "--harness", harness);
  expect(await window.sees(expected)).not.toContain("ended with");
});
