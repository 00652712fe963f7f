import { usageError } from "./parse-flags.ts";
import { isTerminal, STDERR, STDIN } from "./terminal.ts";

/** Asks a yes-or-no question. With nobody there to answer, it refuses and names the command that needs no answer. */
export async function confirm(question: string, unattended: { what: string; fix: string }): Promise<boolean> {
  if (!isTerminal(STDIN) || !isTerminal(STDERR)) {
    throw usageError(unattended.what, { cause: "there is no terminal to ask on", fix: unattended.fix });
  }
  const prompts = await import("@clack/prompts");
  const answer = await prompts.confirm({ message: question, initialValue: false, output: process.stderr });
  // The prompt reads Ctrl-C as a key, so the signal is raised on its behalf.
  if (prompts.isCancel(answer)) process.emit("SIGINT");
  return answer === true;
}
