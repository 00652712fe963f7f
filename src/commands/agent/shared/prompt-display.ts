// Shows a turn while it runs: the answer on stdout, and everything else on stderr.

import { checkError } from "../../../api/proof.ts";
import { printNote, writeText } from "../../../cli/output.ts";
import { createSpinner, status, warnOnce } from "../../../cli/progress.ts";
import { createSanitiser, sanitise } from "../../../cli/sanitise.ts";
import { STDERR, STDOUT, styleFor, terminalWidth } from "../../../cli/terminal.ts";
import { backendLabel, toolCallLine, toolFailureLine } from "../../../cli/views/prompt.ts";
import type { PromptRunUpdate } from "../../../client/prompt.ts";

export interface PromptDisplay extends Disposable {
  update(update: PromptRunUpdate): void;
  /** Prints the answer, unless it has been streamed. */
  finish(response: string | undefined): void;
}

export function createPromptDisplay(
  { stream, json }: { stream: boolean; json: boolean },
  signal: AbortSignal,
): PromptDisplay {
  const spinner = createSpinner();
  const style = styleFor(STDERR);
  // With --json, stdout is kept for the document.
  const answerStream = json ? STDERR : STDOUT;
  let clean = createSanitiser();
  let streamed = false;
  let isReplay = false;
  let failure = "";
  let lineOpen = false;

  const write = (text: string): void => {
    writeText(answerStream, text);
    if (text) lineOpen = !text.endsWith("\n");
  };
  const endLine = (): void => write(lineOpen ? "\n" : "");
  const sayCancelling = (): void => spinner.step("Cancelling; press Ctrl-C again to quit at once");

  function update(next: PromptRunUpdate): void {
    const { event, data } = next;
    spinner.follow(next);
    if (isReplay) return;
    if (event === "sandbox.created") {
      for (const warning of data.warnings ?? []) warnOnce(warning);
      status.info(`Working in sandbox ${data.sandboxId}`);
    } else if (event === "sandbox.deleted") {
      endLine();
      status.info(`Deleted sandbox ${data.sandboxId}, in which nothing was done`);
    } else if (event === "attempt.ended") {
      status.info(`Attempt ${data.name}: ${data.error ?? "passed"}`);
    } else if (event === "attempt.chosen") {
      isReplay = true;
    } else if (event === "execution.started") {
      if (data.backend?.detected) status.info(`Using ${backendLabel(data.backend)}; --harness picks another`);
      spinner.show(`${data.backend?.harness ?? "The agent"} is working`);
      signal.addEventListener("abort", sayCancelling);
    } else if (event === "text" && stream) {
      if (data.startsPart) {
        endLine();
        clean = createSanitiser();
      }
      streamed = true;
      write(clean(data.text));
    } else if (event === "tool.called" || event === "tool.failed") {
      const lineOf = event === "tool.called" ? toolCallLine : toolFailureLine;
      const line = lineOf(data.tool, data.state, style, terminalWidth(STDERR));
      endLine();
      if (stream) printNote(line);
      else spinner.trail(line);
    } else if (event === "verify.started") {
      endLine();
      spinner.step(`Checking: ${data.command}`);
    } else if (event === "verify.completed") {
      failure = data.passed ? "" : checkError(data).message;
    } else if (event === "verify.retry") {
      status.warn(`${failure}. The agent is told: retry ${data.retry} of ${data.of}`);
      spinner.show("The agent is working");
    } else if (event === "verify.output") {
      spinner.trail(data.text);
    }
  }

  const stop = (): void => {
    signal.removeEventListener("abort", sayCancelling);
    spinner[Symbol.dispose]();
  };
  const finish = (response: string | undefined): void => {
    stop();
    if (!streamed && !json) write(sanitise(response ?? ""));
    endLine();
  };
  return { update, finish, [Symbol.dispose]: stop };
}
