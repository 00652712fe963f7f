import colors from "picocolors";
import { ScriptError } from "../scripts/programs.mjs";

const asTyped = (argv: string[]) => argv.map((word) => (/^[\w./=-]+$/.test(word) ? word : `"${word}"`)).join(" ");

export const narrate = (text: string) => console.log(`\n${colors.cyan(text.replace(/^/gm, "# "))}`);

/** Runs commands in one folder, as a person at a terminal would. After an interrupt it shows no more. */
export function openTerminal(cwd: string, env: Record<string, string | undefined>, signal: AbortSignal) {
  async function attempt(argv: string[]): Promise<number> {
    signal.throwIfAborted();
    console.log(colors.bold(`$ ${asTyped(argv)}`));
    const exitCode = await Bun.spawn(argv, { cwd, env, signal, stdio: ["ignore", "inherit", "inherit"] }).exited;
    signal.throwIfAborted();
    return exitCode;
  }

  return {
    async show(...argv: string[]) {
      const exitCode = await attempt(argv);
      if (exitCode !== 0) throw new ScriptError(`The demo failed: \`${asTyped(argv)}\` exited with ${exitCode}.`);
    },
    async showFailing(...argv: string[]) {
      if ((await attempt(argv)) === 0) throw new ScriptError(`The demo failed: \`${asTyped(argv)}\` should not pass.`);
    },
    /** Runs a command unseen, and returns what it printed. */
    quietly: (...argv: string[]) => Bun.spawn(argv, { cwd, env, stderr: "ignore" }).stdout.text(),
  };
}

export type Terminal = ReturnType<typeof openTerminal>;
