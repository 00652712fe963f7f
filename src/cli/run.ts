// Runs one command line: prints the command's outcome as text or JSON, and turns signals and errors into exit codes.
import { version } from "../../package.json";
import { TangleError } from "../base/errors.ts";
import type { CommandSpec, Context, Group, Input, Outcome } from "./command.ts";
import { EXIT, errorDocument, errorText, exitCodeOf } from "./errors.ts";
import { clearTransient, noted, OutputClosed, printAlone, printJson, printLine, printNote } from "./output.ts";
import { mentions } from "./parse-flags.ts";
import { STDERR, STDOUT, styleFor } from "./terminal.ts";

const failed = (failure: TangleError): Outcome => ({ data: errorDocument(failure, noted.runId), failure });

function withWarnings(data: unknown): unknown {
  if (noted.warnings.size === 0) return data;
  const document = data as { warnings?: string[] };
  return { ...document, warnings: [...new Set([...noted.warnings, ...(document.warnings ?? [])])] };
}

function report({ data, text, failure, exitCode }: Outcome, json: boolean): number {
  clearTransient();
  try {
    if (json) printJson(withWarnings(data));
    else if (text) printLine(text);
  } catch (thrown) {
    if (thrown instanceof OutputClosed) return EXIT.SIGPIPE;
    return report(failed(TangleError.from(thrown)), false);
  }
  if (failure && !json) printNote(errorText(failure, styleFor(STDERR)));
  return exitCode ?? (failure ? exitCodeOf(failure) : 0);
}

/** The first signal lets the command wind down and show what it has; a second quits at once. */
async function runUntilSignal(
  spec: CommandSpec,
  input: Input & Pick<Context, "globals">,
  json: boolean,
): Promise<Outcome> {
  const controller = new AbortController();
  const { signal } = controller;
  let exitCode: number | undefined;
  for (const name of ["SIGINT", "SIGTERM"] as const) {
    process.on(name, () => {
      const interrupted = new TangleError("CANCELLED", "Interrupted", { details: { signal: name } });
      exitCode = EXIT[name];
      if (!signal.aborted) return controller.abort(interrupted);
      report(failed(interrupted), json);
      process.exit(exitCode);
    });
  }
  const outcome = await spec.run({ ...input, signal, style: styleFor(STDOUT) }).catch((thrown) => {
    if (signal.aborted) return failed(signal.reason);
    throw thrown;
  });
  if (outcome.done) (await import("./progress.ts")).status.success(outcome.done);
  return { ...outcome, exitCode: exitCode ?? outcome.exitCode };
}

async function perform(root: Group, argv: readonly string[], format: { json: boolean }): Promise<Outcome> {
  async function show(name: "help" | "version", text: string): Promise<Outcome> {
    if (!format.json) await printAlone(text);
    return { data: { [name]: text } };
  }
  // `--version` is answered here, since loading citty would double its time.
  if (mentions(argv, "--version", "-V")) return show("version", version);

  const { dispatch } = await import("./dispatch.ts");
  return dispatch(root, argv, {
    onFound({ output }) {
      if (output) format.json = output === "json";
    },
    help: async (node, path) => show("help", await (await import("./help.ts")).renderHelp(node, path)),
    run: (spec, input) => runUntilSignal(spec, input, format.json),
  });
}

/** Runs one command line, prints its outcome and returns the exit code. */
export async function runCli(root: Group, argv: readonly string[]): Promise<number> {
  const format = { json: mentions(argv, "--json", "--json=true") };
  try {
    return report(await perform(root, argv, format), format.json);
  } catch (thrown) {
    return thrown instanceof OutputClosed ? EXIT.SIGPIPE : report(failed(TangleError.from(thrown)), format.json);
  }
}
