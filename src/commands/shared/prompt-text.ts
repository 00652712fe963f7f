import { LIMITS } from "../../base/names.ts";
import { readStdin } from "../../cli/ask.ts";
import { usageError } from "../../cli/parse-flags.ts";
import { status } from "../../cli/progress.ts";
import { isTerminal, STDIN } from "../../cli/terminal.ts";
import { tooLarge } from "../../formats/user-file.ts";

/** The prompt that an argument stands for: itself, or stdin for `-`. */
export async function promptText(argument: string, signal: AbortSignal): Promise<string> {
  if (argument === "-" && isTerminal(STDIN)) status.info("Type the prompt, then press Ctrl-D");
  const text = argument === "-" ? await readStdin("The prompt", LIMITS.promptBytes, signal) : argument;
  if (Buffer.byteLength(text) > LIMITS.promptBytes) throw tooLarge("The prompt", LIMITS.promptBytes);
  if (text.trim() === "") throw usageError("The prompt is empty");
  return text;
}
