import { mkdirSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { extname, join } from "node:path";
import type { CodeInput, CodeOutcome } from "../api/code.ts";
import { DEFAULTS, LIMITS } from "../base/names.ts";
import { readStdin } from "../cli/ask.ts";
import { flag, usageError } from "../cli/flags.ts";
import { printLine, printNote } from "../cli/output.ts";
import { warnOnce } from "../cli/progress.ts";
import { sanitise } from "../cli/sanitise.ts";
import { runCode } from "../client/exec.ts";
import { readUserText, resolveUserPath } from "../formats/user-file.ts";
import { clientCommand } from "./shared/command.ts";
import { showOutput } from "./shared/exec.ts";
import { BOX, TIMEOUT } from "./shared/flags.ts";

const LANGUAGE_BY_EXTENSION: Record<string, CodeInput["language"]> = {
  ".py": "python",
  ".js": "node",
  ".mjs": "node",
  ".cjs": "node",
  ".ts": "typescript",
  ".tsx": "typescript",
  ".sh": "bash",
  ".bash": "bash",
};

function languageOf(file = "-"): CodeInput["language"] {
  const language = LANGUAGE_BY_EXTENSION[extname(file).toLowerCase()];
  if (language) return language;
  throw usageError(`Cannot tell the language of ${file === "-" ? "stdin" : file}`, { nextStep: "Add --lang." });
}

function saveImages({ results }: CodeOutcome, box: string, chosen: string | undefined): string[] {
  const folder = chosen ? resolveUserPath(chosen) : join(tmpdir(), "tangle-run-images", encodeURIComponent(box));
  return results
    .filter((result) => result.type === "image")
    .map(({ data }, index) => {
      const path = join(folder, `${Date.now()}-${index + 1}.png`);
      mkdirSync(folder, { recursive: true });
      // The temporary folder is shared, so the file is private and never written through a link.
      writeFileSync(path, Buffer.from(data, "base64"), { flag: "wx", mode: chosen ? 0o666 : 0o600 });
      return path;
    });
}

export default clientCommand({
  details: [
    "The code runs in a kernel, as in a notebook: its variables and imported modules stay for the session's next run, until the sandbox stops. For a fresh process, use `tangle exec`.",
    "The last expression's value is printed, figures are saved, and the code's exit code becomes tangle's.",
  ],
  args: {
    box: BOX,
    file: { description: "A file on this machine, or - for stdin", optional: true, completes: "files" },
  },
  flags: {
    lang: flag.enum(
      "language",
      ["python", "node", "typescript", "bash"],
      "The language, if the file's name does not tell",
      { short: "l" },
    ),
    session: flag.string("name", "Use this session's kernel, and not the shared one", { short: "s" }),
    timeout: {
      ...TIMEOUT,
      min: 0,
      default: DEFAULTS.execTimeoutMs,
      description: "End the kernel after this long; 0 is never",
    },
    saveImages: flag.string("dir", "Save figures here, and not in $TMPDIR/tangle-run-images/<box>"),
    noSaveImages: flag.boolean("Do not save figures", { conflicts: ["saveImages"] }),
  },
  examples: ["tangle run my-box plot.py --save-images figures", "tangle run my-box - --lang python --session notes"],
  check: ({ args, flags }) => void (flags.lang ?? languageOf(args.file)),
  async run({ args: { box, file = "-" }, flags, client, ...context }) {
    const source = await (file === "-"
      ? readStdin("stdin", LIMITS.inputFileBytes, context.signal)
      : readUserText(resolveUserPath(file)));
    if (source.trim() === "") throw usageError("There is no code to run");
    const cell = {
      language: flags.lang ?? languageOf(file),
      source,
      sessionId: flags.session,
      timeoutMs: flags.timeout,
    };
    return showOutput(context, async (onOutput) => {
      const outcome = await runCode(client, box, cell, onOutput);
      for (const note of outcome.notes) warnOnce(note);
      const savedImages = flags.noSaveImages ? [] : saveImages(outcome, box, flags.saveImages);
      if (!context.globals.json) {
        for (const result of outcome.results) if (result.type === "text") printLine(sanitise(result.text));
        for (const path of savedImages) printNote(`Saved ${path}`);
      }
      return { ...outcome, savedImages };
    });
  },
});
