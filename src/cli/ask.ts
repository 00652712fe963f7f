// Getting an answer from the user: on the terminal, or from stdin.

import { TangleError } from "../base/errors.ts";
import { LIMITS } from "../base/names.ts";
import { shellJoin } from "../base/shell.ts";
import { readUserStream, tooLarge } from "../formats/user-file.ts";
import { usageError } from "./flags.ts";
import { status } from "./progress.ts";
import { isTerminal, STDERR, STDIN } from "./terminal.ts";

export const canAsk = (): boolean => isTerminal(STDIN) && isTerminal(STDERR);

/** The answer to a @clack/prompts question. It reads Ctrl-C as a key, so the signal is raised on its behalf. */
export async function answerTo<Answer>(question: Promise<Answer>): Promise<Exclude<Answer, symbol>> {
  const answer = await question;
  if (typeof answer !== "symbol") return answer as Exclude<Answer, symbol>;
  process.emit("SIGINT");
  throw new TangleError("CANCELLED", "Interrupted");
}

/** Asks a yes-or-no question. With nobody there to answer, it refuses and names the command that needs no answer. */
export async function confirm(question: string, unattended: { what: string; fix?: string }): Promise<boolean> {
  if (!canAsk()) {
    throw usageError(unattended.what, { cause: "there is no terminal to ask on", fix: unattended.fix });
  }
  const prompts = await import("@clack/prompts");
  return answerTo(prompts.confirm({ message: question, initialValue: false, output: process.stderr }));
}

/** Throws unless the user agrees. `words` are those after `tangle` that would delete it with `--force`. */
export async function confirmDeletion(question: string, words: readonly string[]): Promise<void> {
  const unattended = { what: "Deleting needs --force", fix: `tangle ${shellJoin(words)} --force` };
  if (!(await confirm(question, unattended))) throw new TangleError("CANCELLED", "Nothing was deleted");
}

export function readStdin(name: string, limitBytes: number, signal: AbortSignal): Promise<string> {
  return new Promise((resolve, reject) => {
    signal.addEventListener("abort", () => reject(signal.reason));
    readUserStream(Bun.stdin.stream(), name, limitBytes).then(resolve, reject);
  });
}

/** Typed unseen on a terminal, or else read from stdin, less one closing newline. */
export async function secretValue(message: string, signal: AbortSignal): Promise<string> {
  if (!canAsk()) return (await readStdin("The secret", LIMITS.secretBytes, signal)).replace(/\n$/, "");
  const { password } = await import("@clack/prompts");
  return (await answerTo(password({ message, output: process.stderr, signal }))) ?? "";
}

/** The prompt that an argument stands for: itself, or stdin for `-`. */
export async function promptText(argument: string, signal: AbortSignal): Promise<string> {
  if (argument === "-" && isTerminal(STDIN)) status.info("Type the prompt, then press Ctrl-D");
  const text = argument === "-" ? await readStdin("The prompt", LIMITS.promptBytes, signal) : argument;
  if (Buffer.byteLength(text) > LIMITS.promptBytes) throw tooLarge("The prompt", LIMITS.promptBytes);
  if (text.trim() === "") throw usageError("The prompt is empty");
  return text;
}
