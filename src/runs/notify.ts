// The user's `notify` command, which hears of each run that ends or needs an answer.
import type { Run } from "../api/run.ts";
import { logger } from "../base/log.ts";
import type { Context } from "../engine/engine.ts";
import { readConfig } from "../formats/config-file.ts";

const TIMEOUT_MS = 30_000;
const NEEDS_ANSWER = /^(AWAITING_QUESTION|APPROVAL_REQUIRED|GATE_ANSWER_REQUIRED)$/;
/** Enough to find programs, the desktop and the network. It has no use for the model's keys. */
const VARIABLES = /^(PATH|HOME|LANG|LC_\w+|TZ|XDG_\w+|DBUS_\w+|(WAYLAND_)?DISPLAY|SSL_CERT_FILE|\w+_proxy)$/i;

export async function notify({ home, caller }: Context, run: Run): Promise<void> {
  const { notify: command } = await readConfig(home);
  if (!command) return;
  const event = run.status === "waiting" || NEEDS_ANSWER.test(run.error?.code ?? "") ? "needs_answer" : "ended";
  const child = Bun.spawn(typeof command === "string" ? ["/bin/sh", "-c", command] : command, {
    cwd: caller.HOME ?? home,
    env: Object.fromEntries(Object.entries(caller).filter(([name]) => VARIABLES.test(name))),
    stdio: [Buffer.from(`${JSON.stringify({ event, run })}\n`), "ignore", "inherit"],
    timeout: TIMEOUT_MS,
    killSignal: "SIGKILL",
  });
  if ((await child.exited) !== 0) logger.error(`notify failed for ${run.id}: ${child.signalCode ?? child.exitCode}`);
}
