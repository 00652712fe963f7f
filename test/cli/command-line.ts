import { dispatch } from "../../src/cli/dispatch.ts";
import { mentions } from "../../src/cli/parse-flags.ts";
import { root } from "../../src/commands/index.ts";

/** Says what a line would do, and runs nothing. */
export const parseCommandLine = async (tree, argv) =>
  mentions(argv, "--version", "-V")
    ? { action: "version" }
    : dispatch(tree, argv, {
        help: async (_node, path) => ({ action: "help", path }),
        run: async (_spec, { globals, ...input }, path) => ({ action: "run", path, input, globals }),
      });

/** Parses a documented `tangle …` line up to any redirection, pipe or comment. Throws if tangle would refuse it. */
export function parseDocumentedLine(line) {
  const words = line.match(/(?:[^\s"']|"[^"]*"|'[^']*')+/g) ?? [];
  const end = words.findIndex((word) => /^(<|\d?>.*|\|+|&+|;|#)$/.test(word));
  const argv = words.slice(1, end === -1 ? undefined : end).map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
  return parseCommandLine(root, argv);
}
