// `--continue`, `--session`, `--personal` and `--image`.
import { expect, test } from "bun:test";
import { join } from "node:path";
import { REAL_AGENTS } from "../support/agents.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, REAL_KEY, type World } from "../support/world.ts";

const LINES = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";
const PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==";

/** The agent runs the first line of each prompt. */
async function startIn(world: World) {
  const cwd = await world.repo({ a: LINES, b: LINES });
  world.model.setScript(({ hasShell, toolResults, prompt, userTexts }) =>
    hasShell && toolResults.length === 0
      ? { shell: prompt.split("\n")[0] }
      : { text: `Turn ${userTexts.length}: ${toolResults}` },
  );
  const prompt = async (...words: string[]) =>
    (await world.tangle(["agent", "prompt", "--json", ...words], { cwd })).json;
  return {
    cwd,
    prompt,
    first: (text: string, ...flags: string[]) => prompt(text, "--from", ".", "--harness", "pi", ...flags),
  };
}
const paths = ({ changes }) => changes.files.map(({ path }) => path);

test.each([...REAL_AGENTS.map((harness) => [harness, "local"]), ["pi", "host"]])(
  "%s on %s goes on with its conversation and its check, on what the user has changed since",
  async (harness, runtime) => {
    await using world = createWorld();
    const { cwd, prompt } = await startIn(world);
    const first = await prompt(
      "sed -i s/1/agent/ a",
      "--from",
      ".",
      "--harness",
      harness,
      "--runtime",
      runtime,
      "--verify",
      "grep agent a",
    );
    await world.sh("sed -i s/9/user/ a; echo new > c", cwd);
    const second = await prompt("--continue", "cat c >> a");
    expect(second, JSON.stringify(second)).toMatchObject({
      success: true,
      sessionId: first.sessionId,
      verification: { command: "grep agent a" },
    });
    expect(world.model.requests.at(-1).raw).toContain("sed -i s/1/agent/ a");
    await world.ok(["apply"], { cwd });
    expect(await world.sh("cat a", cwd)).toBe("agent\n2\n3\n4\n5\n6\n7\n8\nuser\nnew\n");
  },
);

test("it stays in its sandbox until the user changes something, and what they took out stays out", async () => {
  await using world = createWorld();
  const { cwd, prompt, first } = await startIn(world);
  expect((await prompt("--continue", "true")).error.code).toBe("NOT_FOUND");
  const { sandboxId } = await first("echo x >> a; echo x >> b", "--max-tokens", "90000");
  await world.ok(["apply"], { cwd });
  expect((await prompt("-c", "touch c")).sandboxId).toBe(sandboxId);
  await world.sh("git checkout -q b", cwd);
  const third = await prompt("--continue", "tail -qn1 a b");
  expect([third.response, paths(third)]).toEqual(["Turn 3: x\n9\n", ["c"]]);
  await world.ok(["apply", "--branch", "all"], { cwd });
  expect(await world.sh("git diff --name-only main all", cwd)).toBe("a\nc\n");
  world.model.setScript(() => ({ shell: "true", usage: { inputTokens: 30_000 } }));
  expect((await prompt("--continue", "loop")).errorCode).toBe("BUDGET_EXHAUSTED");
});

test("a conflict is named and loses nothing, and --resolve hands it to the agent", async () => {
  await using world = createWorld();
  const { cwd, prompt, first } = await startIn(world);
  await first("sed -i s/5/agent/ a");
  await world.sh("sed -i s/5/user/ a", cwd);
  const calls = world.model.requests.length;
  expect((await prompt("--continue", "true")).error).toMatchObject({
    code: "MERGE_CONFLICT",
    details: { files: ["a"] },
  });
  expect([world.model.requests.length, (await world.ok(["diff"], { cwd })).stdout]).toEqual([
    calls,
    expect.stringContaining("+agent"),
  ]);
  expect((await prompt("--continue", "--resolve", "true")).error).toContain("conflict markers in a");
  expect((await prompt("--continue", "touch b", "--apply")).error).toContain("conflict markers in a");
  expect((await prompt("--continue", "sed -i '/^[<=>]/d' a")).success).toBe(true);
  await world.ok(["apply"], { cwd });
  expect(await world.sh("cat a", cwd)).toContain("4\nuser\nagent\n6");
});

test("a session's name starts it, and finds it again behind later runs", async () => {
  await using world = createWorld();
  const { prompt, first } = await startIn(world);
  const named = await first("touch one", "--session", "mine");
  await first("touch other");
  expect(paths(await prompt("touch two", "--session", "mine"))).toEqual(["one", "two"]);
  expect(await prompt(named.sandboxId, "true", "--session", "fresh", "--harness", "pi")).toMatchObject({
    success: true,
    sessionId: "fresh",
  });
});

const PERSONAL = {
  "claude-code": [".claude", "CLAUDE.md"],
  codex: [".codex", "AGENTS.md"],
  opencode: [".config/opencode", "AGENTS.md"],
  pi: [".pi/agent", "AGENTS.md"],
  "kimi-code": [".kimi-code", "AGENTS.md"],
};

test.each(REAL_AGENTS)(
  "%s gets an image and the user's own instructions and skills, and no credential",
  async (harness) => {
    await using world = createWorld();
    const { prompt } = await startIn(world);
    const [folder, instructions] = PERSONAL[harness];
    const token = `ghp_${"aB3dE6gH9".repeat(4)}`;
    world.write("dotfiles/wade", {
      "SKILL.md": "---\nname: wade\ndescription: Wades like a heron\n---\nSlowly.",
      ".env": `T=${token}`,
      "notes.md": token,
      "key.md": `Use ${REAL_KEY}`,
    });
    const own = world.write(folder, { [instructions]: "Mind the walrus.", "settings.json": token });
    await world.sh("mkdir skills; ln -s ~/dotfiles/wade skills/", own);
    world.write(".tangle", { "config.json": JSON.stringify({ defaults: { personal: true } }) });
    await Bun.write(join(world.home, "shot.jpg"), Buffer.from(PIXEL, "base64"));
    world.model.setScript(
      shellThenSay(["grep -rl ghp_aB3dE6gH9aB[3] ~ | wc -l"], ({ toolResults }) => `${toolResults}`),
    );
    const result = await prompt("Look", "--from", ".", "--harness", harness, "--image", "~/shot.jpg");
    expect(result, JSON.stringify(result)).toMatchObject({
      response: expect.stringMatching(/\b0\b/),
      changes: { files: [] },
    });
    expect(result.warnings.join()).toMatch(/left out .*\.env.*key\.md.*notes\.md/);
    const { raw } = world.model.requests.at(-1);
    for (const text of ["Mind the walrus.", "wade", "image/png", PIXEL.slice(0, 20)])
      expect(raw.includes(text), text).toBe(true);
  },
);

test("a project's file cannot ask for personal files unasked, and what is no image is refused", async () => {
  await using world = createWorld();
  const { cwd, prompt } = await startIn(world);
  expect((await prompt("true", "--from", ".", "--image", "a")).error.what).toEndWith(
    "is not a PNG, JPEG, GIF or WebP image",
  );
  await world.sh("echo 'personal = true' > tangle.toml", cwd);
  expect((await prompt("true")).error).toMatchObject({ code: "FORBIDDEN", details: { keys: ["personal"] } });
});
