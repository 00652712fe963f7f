// Attaching to a terminal in a sandbox, and what is printed on detaching or when it exits.

import type { ExitedTerminal, RunningTerminal, TerminalStatus } from "../../api/terminal.ts";
import { TangleError } from "../../base/errors.ts";
import { shellJoin } from "../../base/shell.ts";
import { borrowTerminal, canAttach, terminalSize } from "../../cli/attach.ts";
import type { Context, Outcome } from "../../cli/command.ts";
import { fields, formatCost } from "../../cli/format.ts";
import { printNote } from "../../cli/output.ts";
import { status } from "../../cli/progress.ts";
import { oneLine, sanitise } from "../../cli/sanitise.ts";
import { STDERR, styleFor } from "../../cli/terminal.ts";
import { tokenCounts } from "../../cli/views/prompt.ts";
import type { Client } from "../../client/client.ts";
import { connectTerminal, getTerminal, startInteractive } from "../../client/terminals.ts";

const commandLine = (...words: string[]): string => styleFor(STDERR).cyan(oneLine(`tangle ${shellJoin(words)}`));
const details = (values: Record<string, string | undefined>): string => fields(values, styleFor(STDERR).dim, "  ");

const attachHints = ({ sandboxId, sessionId, webUrl }: RunningTerminal): string =>
  details({
    Attach: commandLine("agent", "attach", sandboxId, "--session", sessionId),
    Browser: webUrl && oneLine(webUrl),
  });

/** Resolves to how the terminal ended, or to nothing if the user left it running. */
async function attachUntilDone(client: Client, terminal: RunningTerminal): Promise<ExitedTerminal | undefined> {
  const detached = Promise.withResolvers<"detached">();
  const onDetach = (): void => detached.resolve("detached");
  client.signal?.throwIfAborted();
  client.signal?.addEventListener("abort", onDetach);
  {
    using screen = borrowTerminal({
      onInput: (data) => socket.send({ type: "input", data }),
      onResize: (size) => socket.send({ type: "resize", ...size }),
      onDetach,
    });
    using socket = await connectTerminal(client, terminal.streamUrl, terminalSize(), screen.show);
    const ending = await Promise.race([socket.closed, detached.promise]);
    if (ending) return ending === "detached" ? undefined : ending;
  }
  const now = await getTerminal(client, terminal.sandboxId, terminal.sessionId);
  if (now.state === "exited") return now;
  throw new TangleError("STREAM_INTERRUPTED", "The connection to the terminal was lost", {
    nextStep: "It is still running.",
    fix: `tangle agent attach ${terminal.sandboxId} --session ${terminal.sessionId}`,
  });
}

function failureOf({ reason, error }: ExitedTerminal): TangleError | undefined {
  if (error) return TangleError.fromWire(error);
  if (reason === "exited") return undefined;
  const advice = { cause: "its engine or sandbox ended", nextStep: "The sandbox's files are kept." };
  return new TangleError("SANDBOX_LOST", "The terminal was lost", advice);
}

function outcomeOfExit(ending: ExitedTerminal): Outcome {
  const { harness, sandboxId, sessionId } = ending;
  const failure = failureOf(ending);
  if (!harness) return { data: ending, failure, exitCode: ending.exitCode };
  const summary = details({
    Tokens: tokenCounts(ending.usage),
    Cost: formatCost(ending.costUsd ?? null),
    Sandbox: oneLine(sandboxId),
    Session: oneLine(sessionId),
    Review: commandLine("sandbox", "diff", sandboxId),
    Apply: commandLine("sandbox", "apply", sandboxId),
  });
  printNote(`${summary}${failure ? "\n" : ""}`);
  return { data: ending, failure };
}

/** Attaches where there is a terminal to attach, and otherwise says how to. */
export async function openTerminal(client: Client, terminal: TerminalStatus, { globals }: Context): Promise<Outcome> {
  for (const warning of terminal.warnings ?? []) status.warn(warning);
  if (terminal.state === "exited") return outcomeOfExit(terminal);
  const name = terminal.harness ?? "The shell";
  if (globals.json || !canAttach()) {
    return { data: terminal, text: `${sanitise(name)} is running.\n${attachHints(terminal)}` };
  }
  status.info(`Ctrl-] detaches. Also open in a browser at ${terminal.webUrl}`);
  const ending = await attachUntilDone(client, terminal);
  if (ending) {
    for (const warning of ending.warnings?.slice(terminal.warnings?.length) ?? []) status.warn(warning);
    return outcomeOfExit(ending);
  }
  status.info(`Detached. ${name} is still running.`);
  printNote(attachHints(terminal));
  return { data: terminal };
}

export async function promptInteractively(
  client: Client,
  sandboxId: string,
  { text, ...request }: Omit<Parameters<typeof startInteractive>[2], "initialPrompt"> & { text: string },
  context: Context,
): Promise<Outcome> {
  const size = canAttach() ? terminalSize() : undefined;
  const terminal = await startInteractive(client, sandboxId, { ...request, ...size, initialPrompt: text });
  return openTerminal(client, terminal, context);
}
