// Tab, pressed in each real shell.
import { afterAll, beforeAll, expect, test } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { createWorld } from "../support/world.ts";
import { openWindow } from "../terminal/tmux.ts";

const world = createWorld();
afterAll(() => world[Symbol.asyncDispose]());
const offered = async (...words: string[]) =>
  (await world.ok(["internal", "complete", ...words])).stdout.match(/^[^\t\n]+/gm);

beforeAll(async () => {
  world.write(".", { "tasks one.json": "[]", "source/file": "", "sourdough.txt": "" });
  await world.sh(`mkdir -p bin .local/share/fish/generated_completions; ln -s ${world.binary} bin/tangle`);
});

test("it starts no engine, and follows flags, their values and arguments", async () => {
  expect(await offered("exec", "")).toEqual(["none"]);
  expect(existsSync(world.tangleHome)).toBe(false);
  expect(await offered("--base-url", "agent", "fleet", "workspace", "re")).toEqual(["none", "restore", "reconcile"]);
  expect(await offered("prune", "--dry-run", "--d")).toEqual(["none"]);
  expect(await offered("batch", "run", "--task", "a=b", "--task")).toEqual(["none", "--tasks", "--task"]);
  expect(await offered("agent", "prompt", "--skills", "one", "")).toEqual(["files"]);
  expect(await offered("exec", "box", "--", "--")).toEqual(["none"]);
  expect(await offered("nonsense", "")).toEqual(["none"]);
  expect((await world.tangle(["completions", "csh"])).exitCode).toBe(64);
  expect((await world.ok(["completions", "zsh", "--json"])).stdout).toStartWith("#compdef tangle");
});

const SHELLS = {
  bash: ["bash --norc", `eval "$(tangle completions bash)"`],
  zsh: ["zsh -f", `autoload compinit; compinit -uD; eval "$(tangle completions zsh)"`],
  fish: ["fish --no-config", "set fish_autosuggestion_enabled 0; tangle completions fish | source"],
};

const COMPLETED = {
  "--json sandb": "--json sandbox",
  "fleet workspace snap": "fleet workspace snapshot",
  "prune --old": "prune --older-than",
  "supervise --harness open": "supervise --harness opencode",
  "supervise --harness=kim": "supervise --harness=kimi-code",
  "batch run --task a=b:c --tasks tas": "batch run --task a=b:c --tasks tasks\\ one.json",
  "supervise --from sou": "supervise --from source/",
  "graph run haik": "graph run haiku-review",
  "sandbox diff my-": "sandbox diff my-box",
  'supervise "$(touch ran)" --max-w': 'supervise "$(touch ran)" --max-workers',
};

test.each(Object.entries(SHELLS))("%s completes", async (_name, [shell, install]) => {
  await world.tangle(["sandbox", "create", "--name", "my-box"]);
  await using window = await openWindow(world);
  await window.enter(`exec ${shell}`);
  await window.enter(`${install}; printf 'set%s\\n' up`);
  await window.sees("setup");
  for (const [typed, completed] of Object.entries(COMPLETED)) {
    await window.type(`tangle ${typed}\t`);
    await window.sees(`tangle ${completed}`);
    await window.press("C-u");
  }
  expect(existsSync(join(world.home, "ran"))).toBe(false);
});
