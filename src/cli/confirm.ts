import { answerTo, canAsk } from "./ask.ts";
import { usageError } from "./parse-flags.ts";

/** Asks a yes-or-no question. With nobody there to answer, it refuses and names the command that needs no answer. */
export async function confirm(question: string, unattended: { what: string; fix?: string }): Promise<boolean> {
  if (!canAsk()) {
    throw usageError(unattended.what, { cause: "there is no terminal to ask on", fix: unattended.fix });
  }
  const prompts = await import("@clack/prompts");
  return answerTo(prompts.confirm({ message: question, initialValue: false, output: process.stderr }));
}
