// Shows a patch as the user's git would: in its colours, and through its pager.
import { holdTransient, writeText } from "./output.ts";
import { STDOUT, styleFor } from "./terminal.ts";
import { colourPatch, type Palette } from "./views/changes.ts";

const RESET = "\x1b[m";
const USUAL_COLOURS = { meta: "bold", frag: "cyan", old: "red", new: "green" };
const COMMAND_NOT_FOUND = 127;

async function askGit(...args: string[]): Promise<string | undefined> {
  if (!Bun.which("git")) return undefined;
  const child = Bun.spawn(["git", ...args], { stderr: "ignore" });
  return (await child.exited) === 0 ? (await child.stdout.text()).trim() : undefined;
}

async function gitPalette(): Promise<Palette> {
  const isOn =
    styleFor(STDOUT).red !== String && (await askGit("config", "--get-colorbool", "color.diff", "true")) !== "false";
  const slots = Object.entries(USUAL_COLOURS).map(async ([slot, usual]) => {
    const code = isOn && (await askGit("config", "--get-color", `color.diff.${slot}`, usual));
    return [slot, (text: string): string => (code ? code + text + RESET : text)];
  });
  return Object.fromEntries(await Promise.all(slots));
}

async function gitPager(): Promise<string | undefined> {
  const [usual, ofDiff] = await Promise.all([askGit("var", "GIT_PAGER"), askGit("config", "pager.diff")]);
  if (/^(false|no|off|0)$/i.test(ofDiff ?? "")) return undefined;
  const pager = process.env.GIT_PAGER === undefined && !/^(true|yes|on|1|)$/i.test(ofDiff ?? "") ? ofDiff : usual;
  return pager === "cat" ? undefined : pager;
}

/** False if there is no such program. Leaving the pager early is no failure. */
async function page(pager: string, texts: AsyncIterable<string>): Promise<boolean> {
  using _held = holdTransient();
  const env = { LESS: "FRX", LV: "-c", ...process.env, GIT_PAGER_IN_USE: "true" };
  const child = Bun.spawn(["/bin/sh", "-c", pager], { env, stdio: ["pipe", "inherit", "inherit"] });
  const send = (text: string): Promise<unknown> =>
    Promise.try(() => Promise.all([child.stdin.write(text), child.stdin.flush()]));
  try {
    for await (const text of texts) if (!(await send(text).catch(() => false))) break;
  } finally {
    await Promise.try(() => child.stdin.end()).catch(() => {});
    await child.exited;
  }
  return child.exitCode !== COMMAND_NOT_FOUND;
}

export async function pagePatch(read: () => AsyncIterable<Uint8Array>): Promise<void> {
  const [palette, pager] = await Promise.all([gitPalette(), gitPager()]);
  if (pager && (await page(pager, colourPatch(read(), palette)))) return;
  for await (const text of colourPatch(read(), palette)) writeText(STDOUT, text);
}
