import { usageError } from "../../cli/parse-flags.ts";
import { status } from "../../cli/progress.ts";
import { isTerminal, STDIN } from "../../cli/terminal.ts";
import { LIMITS } from "../../contract/names.ts";
import { readUserStream, tooLarge } from "../../contract/user-file.ts";

function readStdin(signal: AbortSignal): Promise<string> {
  if (isTerminal(STDIN)) status.info("Type the prompt, then press Ctrl-D");
  return new Promise((resolve, reject) => {
    signal.addEventListener("abort", () => reject(signal.reason));
    readUserStream(Bun.stdin.stream(), "The prompt", LIMITS.promptBytes).then(resolve, reject);
  });
}

/** The prompt that an argument stands for: itself, or stdin for `-`. */
export async function promptText(argument: string, signal: AbortSignal): Promise<string> {
  const text = argument === "-" ? await readStdin(signal) : argument;
  if (Buffer.byteLength(text) > LIMITS.promptBytes) throw tooLarge("The prompt", LIMITS.promptBytes);
  if (text.trim() === "") throw usageError("The prompt is empty");
  return text;
}
