import { flag } from "../cli/flags.ts";
import { printJsonLine, printLine } from "../cli/output.ts";
import { warnOnce } from "../cli/progress.ts";
import { revealControls, revealPath } from "../cli/sanitise.ts";
import { call } from "../client/call.ts";
import { locateRuntime } from "../client/sandboxes.ts";
import { clientCommand } from "./shared/command.ts";
import { BOX, TIMEOUT } from "./shared/flags.ts";
import { withJsonLines } from "./shared/json-lines.ts";

export default clientCommand({
  details:
    "It leaves out binary files, what git ignores, and .git, node_modules and .venv, unless `--path` is in one. Finding nothing is no failure. With `--json`, each match is one line.",
  args: { box: BOX, pattern: { description: "A JavaScript regular expression" } },
  flags: {
    glob: flag.string("glob", "Only these files, such as *.ts; with ! before it, all but these", {
      short: "g",
      repeatable: true,
    }),
    maxResults: flag.integer("n", [1, 10_000], "Stop after this many matches", { short: "n" }),
    ignoreCase: flag.boolean("Match either case", { short: "i" }),
    path: flag.string("remote-path", "The file or folder to search, if not the workspace"),
    timeout: { ...TIMEOUT, default: 60_000, description: "Give up after this long" },
  },
  output: "text",
  examples: ["tangle search my-box TODO", 'tangle search my-box "fetch.*user" -i -g "*.ts" -n 20'],
  run: ({ args, flags: { timeout, glob, maxResults, ignoreCase, path }, client, globals }) =>
    withJsonLines(globals.json, async () => {
      const params = await locateRuntime(client, args.box);
      const body = { pattern: args.pattern, path, glob, maxResults, ignoreCase, timeoutMs: timeout };
      const { matches, truncated, skipped } = await call(client, "POST /v1/sandboxes/{id}/runtime/search", {
        params,
        body,
      });
      for (const match of matches) {
        if (globals.json) printJsonLine(match);
        else printLine(`${revealPath(`${match.path}:${match.line}:${match.column}`)}: ${revealControls(match.text)}`);
      }
      if (truncated && !maxResults) warnOnce(`Stopped at ${matches.length} matches: narrow the search`);
      if (skipped > 0) warnOnce(`Too large or unreadable, so not searched: ${skipped}`);
    }),
});
