// --seat-command: the user's program that says which account an agent is to use.

import { ACCOUNT_ID } from "../../api/logins.ts";
import { errnoOf, messageOf, TangleError } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";

const TIMEOUT_S = 30;
const MAX_OUTPUT_BYTES = 65_536;

type Place = { cwd?: string; env?: Record<string, string | undefined> };

async function outputOf(argv: string[], { cwd, env }: Place, signal: AbortSignal): Promise<[number, string, string]> {
  const limits = { maxBuffer: MAX_OUTPUT_BYTES, killSignal: "SIGKILL", signal } as const;
  const child = Bun.spawn(argv, { cwd, env, stdio: ["ignore", "pipe", "pipe"], ...limits });
  // Something that it started may hold the pipes open after it has been killed.
  const aborted = new Promise<never>((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
  return Promise.race([Promise.all([child.exited, child.stdout.text(), child.stderr.text()]), aborted]);
}

export async function askForAccount(argv: string[], signal?: AbortSignal, place: Place = {}): Promise<string> {
  const refusal = (what: string, cause?: string): TangleError =>
    new TangleError("USAGE", `The seat command ${what}`, {
      cause,
      nextStep: "--seat-command names one program, with no arguments. It must print an account id and exit 0.",
      fix: shellJoin(argv),
    });
  const deadline = AbortSignal.timeout(TIMEOUT_S * 1000);
  const [exitCode, stdout, stderr] = await outputOf(argv, place, AbortSignal.any([deadline, signal ?? deadline])).catch(
    (thrown) => {
      signal?.throwIfAborted();
      if (deadline.aborted) throw refusal(`did not finish in ${TIMEOUT_S} s`);
      throw refusal("cannot be run", errnoOf(thrown) === "ENOENT" ? `there is no ${argv[0]}` : messageOf(thrown));
    },
  );
  if (exitCode !== 0) throw refusal(`ended with exit code ${exitCode}`, stderr.trim().slice(-500) || undefined);
  const account = stdout.trim();
  // What it printed is not quoted, as it may be a credential.
  if (!ACCOUNT_ID.pattern.test(account)) throw refusal("printed no account id", `one is ${ACCOUNT_ID.expected}`);
  return account;
}
