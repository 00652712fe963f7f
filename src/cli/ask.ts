import { TangleError } from "../base/errors.ts";
import { isTerminal, STDERR, STDIN } from "./terminal.ts";

export const canAsk = (): boolean => isTerminal(STDIN) && isTerminal(STDERR);

/** The answer to a @clack/prompts question. It reads Ctrl-C as a key, so the signal is raised on its behalf. */
export async function answerTo<Answer>(question: Promise<Answer>): Promise<Exclude<Answer, symbol>> {
  const answer = await question;
  if (typeof answer !== "symbol") return answer as Exclude<Answer, symbol>;
  process.emit("SIGINT");
  throw new TangleError("CANCELLED", "Interrupted");
}
