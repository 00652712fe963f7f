// A user's terminal: a tmux server of its own, with a shell in the world's environment.
import { join } from "node:path";
import { shellJoin } from "../../src/base/shell.ts";
import { until, type World } from "../support/world.ts";

let windows = 0;

export async function openWindow(world: World, { cols = 120, rows = 36 } = {}) {
  const socket = join(world.folder, `tmux-${++windows}.sock`);
  async function tmux(...args: string[]) {
    const argv = ["tmux", "-u", "-f", "/dev/null", "-S", socket, ...args];
    const { exitCode, stdout, stderr } = await world.spawn(argv, { env: { LANG: "C.UTF-8" } }).finished;
    if (exitCode !== 0) throw new Error(`tmux ${args[0]}: ${stderr}`);
    return stdout;
  }
  await tmux("new-session", "-d", "-x", `${cols}`, "-y", `${rows}`, "PS1='outside> ' exec bash --norc --noprofile");
  const screen = () => tmux("capture-pane", "-p", "-J");
  const press = (...keys: string[]) => tmux("send-keys", ...keys);
  const type = (text: string) => tmux("send-keys", "-l", "--", text);

  /** Waits for the screen to show this, and returns it. */
  async function sees(wanted: string | RegExp) {
    let text = "";
    const shown = async () => {
      text = await screen();
      return typeof wanted === "string" ? text.includes(wanted) : wanted.test(text);
    };
    await until(shown).catch(() => Promise.reject(new Error(`The screen never showed ${wanted}:\n${text}`)));
    return text;
  }

  async function enter(line: string) {
    await type(line);
    await press("Enter");
  }

  let commands = 0;
  return {
    tmux,
    screen,
    press,
    type,
    sees,
    enter,

    /** Starts tangle on a clear screen. The result waits for it to end. */
    async tangle(...args: string[]) {
      const mark = `command ${++commands} ended with`;
      await enter(`clear; ${shellJoin([world.binary, ...args])}; echo "${mark} $?."`);
      await until(async () => !(await screen()).includes(`command ${commands - 1} ended`));
      return async () => {
        const text = await sees(new RegExp(`${mark} \\d+\\.`));
        return { text, exitCode: Number(new RegExp(`${mark} (\\d+)`).exec(text)?.[1]) };
      };
    },

    /** What a program may leave wrong behind it. */
    async modes() {
      const flags = ["alternate_on", "cursor_flag", "mouse_any_flag", "mouse_sgr_flag", "keypad_cursor_flag"];
      const format = [...flags, "scroll_region_upper"].map((flag) => `${flag}=#{${flag}}`).join(" ");
      return (await tmux("display-message", "-p", format)).trim();
    },

    [Symbol.asyncDispose]: async () => void (await tmux("kill-server")),
  };
}
