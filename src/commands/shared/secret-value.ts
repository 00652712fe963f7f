import { LIMITS } from "../../base/names.ts";
import { answerTo, canAsk } from "../../cli/ask.ts";
import { readStdin } from "./stdin.ts";

/** Typed unseen on a terminal, or else read from stdin, less one closing newline. */
export async function secretValue(message: string, signal: AbortSignal): Promise<string> {
  if (!canAsk()) return (await readStdin("The secret", LIMITS.secretBytes, signal)).replace(/\n$/, "");
  const { password } = await import("@clack/prompts");
  return (await answerTo(password({ message, output: process.stderr, signal }))) ?? "";
}
