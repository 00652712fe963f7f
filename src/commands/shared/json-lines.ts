import { TangleError } from "../../base/errors.ts";
import type { Outcome } from "../../cli/command.ts";
import { errorDocument, exitCodeOf } from "../../cli/errors.ts";
import { printJsonLine } from "../../cli/output.ts";

/** For a command whose `output` is text, and whose `--json` is a line each: an error is then one more line. */
export async function withJsonLines(json: boolean, work: () => Promise<void>): Promise<Outcome> {
  try {
    await work();
    return { data: undefined };
  } catch (thrown) {
    if (!json || !(thrown instanceof TangleError)) throw thrown;
    printJsonLine(errorDocument(thrown));
    return { data: undefined, exitCode: exitCodeOf(thrown) };
  }
}
