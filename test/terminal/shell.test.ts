import { afterAll, beforeAll, expect, test } from "bun:test";
import { createWorld, processesWith, uniqueSeconds, until } from "../support/world.ts";
import { openWindow } from "./tmux.ts";

const world = createWorld({ env: { HTTP_PROXY: "http://203.0.113.9:9", NO_PROXY: "127.0.0.1:1" } });
let box: string;
beforeAll(async () => {
  box = await world.create("--from", await world.repo());
});
afterAll(() => world[Symbol.asyncDispose]());

const FULL_SCREEN = String.raw`printf '\e[?1049h\e[?1003;1006h\e[?1h\e[?25l\e[3;9r\e[5;5Hfull %s' screen; sleep 600`;
const sessions = async () => (await world.ok(["agent", "sessions", box, "--json"])).json;

async function openShell() {
  await world.ok(["sandbox", "stop", box]);
  const window = await openWindow(world);
  const modes = await window.modes();
  await window.enter("stty -g > stty-before");
  const ended = await window.tangle("shell", box);
  await window.sees(/\$ *$/m);
  async function expectRestored() {
    expect(await window.modes()).toBe(modes);
    await window.enter("stty -g | cmp - stty-before; echo compared $?");
    await window.sees("compared 0");
  }
  return { ...window, ended, expectRestored };
}

test("a shell has job control, follows the window's size and returns its exit code", async () => {
  await using shell = await openShell();
  const seconds = uniqueSeconds();
  await shell.enter(`stty size; sleep ${seconds}`);
  await shell.sees("36 120");
  await until(() => processesWith(`sleep ${seconds}`).length > 0);
  await shell.press("C-z");
  await shell.sees("Stopped");
  await shell.enter("bg; until [ \"$(stty size)\" = '20 70' ]; do sleep 0.05; done; echo re''sized");
  await shell.tmux("resize-window", "-x", "70", "-y", "20");
  await shell.sees("resized");
  await shell.enter("exit 7");
  expect((await shell.ended()).exitCode).toBe(7);
  expect(processesWith(`sleep ${seconds}`)).toEqual([]);
  await shell.expectRestored();
});

test.each([
  ["a byte", "\x1d"],
  ["the kitty protocol", "\x1b[93;5u"],
  ["modifyOtherKeys", "\x1b[27;5;93~"],
])("Ctrl-] as %s detaches, and attaching brings back the screen and its modes", async (_name, key) => {
  await using shell = await openShell();
  await shell.enter(FULL_SCREEN);
  const [screen, modes] = [await shell.sees("full screen"), await shell.modes()];
  expect(modes).toContain("alternate_on=1 cursor_flag=0 mouse_any_flag=1 mouse_sgr_flag=1");
  await shell.type(key);
  expect((await shell.ended()).exitCode).toBe(0);
  await shell.expectRestored();
  expect(await sessions()).toMatchObject([{ kind: "shell", state: "running", viewers: 0 }]);

  await shell.tangle("agent", "attach", box);
  expect((await shell.sees("full screen")).replace(/ +$/gm, "")).toBe(screen.replace(/ +$/gm, ""));
  expect(await shell.modes()).toBe(modes);
});

test.each([
  ["SIGTERM", 143],
  ["SIGINT", 130],
  ["SIGHUP", 129],
])("%s restores the terminal and leaves the shell running", async (signal, exitCode) => {
  await using shell = await openShell();
  await shell.enter(FULL_SCREEN);
  await shell.sees("full screen");
  for (const pid of processesWith(`${world.binary} shell ${box}`)) process.kill(pid, signal);
  expect((await shell.ended()).exitCode).toBe(exitCode);
  await shell.expectRestored();
  expect(await sessions()).toMatchObject([{ state: "running" }]);
});

test("the engine's death restores the terminal and is reported", async () => {
  await using shell = await openShell();
  await shell.enter(FULL_SCREEN);
  await shell.sees("full screen");
  await world.killEngine();
  expect(await shell.ended()).toMatchObject({ exitCode: 1, text: expect.stringContaining("The terminal was lost") });
  await shell.expectRestored();
});

test("a query is answered once, and the clipboard and title are out of reach", async () => {
  await using shell = await openShell();
  await shell.tmux("set", "-g", "set-clipboard", "on");
  const output = String.raw`printf '\e]52;c;c3RvbGVu\a\e]2;stolen\a\e[c'`;
  await shell.enter(
    `stty -echo; ${output}; read -rd c first; echo "first \${first:1}"; read -r rest; echo "rest <$rest>"`,
  );
  await shell.sees("first [?1;2");
  await shell.press("Enter");
  await shell.sees("rest <>");
  expect(await shell.tmux("list-buffers")).toBe("");
  expect(await shell.tmux("display-message", "-p", "#{pane_title}")).not.toContain("stolen");
});

test("a terminal outlives the idle limits of its sandbox and engine", async () => {
  await using quick = createWorld({ env: { TANGLE_ENGINE_IDLE_MS: "200" } });
  const id = await quick.create("--idle-timeout", "1");
  await using window = await openWindow(quick);
  await window.tangle("shell", id);
  await window.sees(/\$ *$/m);
  await window.enter("sleep 2; touch outlived");
  await window.press("C-]");
  await until(() => Array.from(new Bun.Glob("**/outlived").scanSync(quick.tangleHome)).length > 0);
  expect((await quick.ok(["agent", "sessions", id])).stdout).toMatch(/shell +- +running/);
});

test("what cannot apply is refused by name", async () => {
  await world.ok(["sandbox", "stop", box]);
  for (const flags of [["--stream"], ["--apply"], ["--timeout", "5"], ["--verify", "true"]]) {
    const { exitCode, stderr } = await world.tangle(["agent", "prompt", box, "Hello", "--interactive", ...flags]);
    expect([exitCode, stderr]).toEqual([64, expect.stringContaining(`cannot be used with ${flags[0]}`)]);
  }
  expect(await world.tangle(["shell", box])).toMatchObject({ exitCode: 64 });
  expect((await world.tangle(["agent", "attach", box])).stderr).toContain("has no terminal running");
  await Promise.all([1, 2].map(() => world.ok(["shell", box, "--json"])));
  expect((await world.tangle(["agent", "attach", box])).stderr).toContain("Choose one with --session");
});
