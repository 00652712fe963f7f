import { until, type World } from "../support/world.ts";

export const ENTER = "\r";
export const DOWN = "\x1b[B";

/** Runs a command on a terminal, typing each answer once its cue has been shown. */
export async function converse(world: World, args: string[], dialogue: [cue: string, keys: string][]) {
  let screen = "";
  const drained = Promise.withResolvers<void>();
  const child = Bun.spawn([world.binary, ...args], {
    cwd: world.home,
    env: { ...world.env, TERM: "xterm" },
    terminal: {
      cols: 160,
      rows: 40,
      data(_, bytes) {
        screen += Buffer.from(bytes);
      },
      exit: () => drained.resolve(),
    },
  });
  try {
    for (const [cue, keys] of dialogue) {
      await until(() => screen.includes(cue), `"${cue}"`);
      child.terminal?.write(keys);
    }
    const [exitCode] = await Promise.all([child.exited, drained.promise]);
    return { exitCode, screen };
  } finally {
    child.kill();
    child.terminal?.close();
  }
}
