import { TangleError } from "../../base/errors.ts";
import { isCompiled } from "../../base/local-engine.ts";
import { closest, didYouMean } from "../../base/suggest.ts";
import { command } from "../../cli/command.ts";
import { flag } from "../../cli/flags.ts";
import { printNote } from "../../cli/output.ts";
import { chooseTarget, type Target } from "../../client/target.ts";
import { SNIPPETS } from "../../mcp/snippets.ts";

const FRAMEWORKS = Object.keys(SNIPPETS);
const UNKNOWN_FRAMEWORK_EXIT = 2;

/** A desktop app has none of the shell's variables, so its settings must hold them. A key is never printed. */
function variablesFor(target: Target): Record<string, string> {
  const named = Object.entries(process.env).filter(([name]) => /^(PATH|DOCKER_(HOST|CONTEXT))$/.test(name));
  const where = target.kind === "local" ? { TANGLE_HOME: target.home } : { TANGLE_API_KEY: "<TANGLE_API_KEY>" };
  return Object.assign(Object.fromEntries(named), where) as unknown as Record<string, string>;
}

export default command({
  details:
    "Prints a program for an SDK, or the settings for an app, that uses a sandbox through `tangle mcp serve`. It contacts nothing, and prints the same with `--json`. An unknown framework exits 2.",
  args: { framework: { completes: FRAMEWORKS, description: `One of ${FRAMEWORKS.join(", ")}` } },
  flags: {
    sandbox: flag.string("id", "The sandbox to use", { short: "i", default: "<SANDBOX_ID>", completes: "sandboxes" }),
    session: flag.string("id", "The session for its code", { short: "s", default: "default" }),
  },
  output: "text",
  examples: ["tangle agent connect anthropic -i my-box > sandbox.mjs", "tangle agent connect cursor --sandbox my-box"],
  async run({ args: { framework }, flags, globals }) {
    const render = FRAMEWORKS.includes(framework) && SNIPPETS[framework];
    if (!render) {
      const failure = new TangleError("USAGE", `There is no snippet for ${JSON.stringify(framework)}`, {
        cause: `the frameworks are ${FRAMEWORKS.join(", ")}`,
        nextStep: didYouMean(closest(framework, FRAMEWORKS)),
      });
      return { data: undefined, failure, exitCode: UNKNOWN_FRAMEWORK_EXIT };
    }
    const target = chooseTarget(globals);
    const host = target.kind === "remote" ? ["--base-url", target.baseUrl] : globals.local ? ["--local"] : [];
    const { text, hint } = render({
      command: isCompiled && !Bun.which("tangle") ? process.execPath : "tangle",
      args: ["mcp", "serve", flags.sandbox, "--session", flags.session, ...host],
      env: variablesFor(target),
    });
    if (hint) printNote(hint);
    return { data: undefined, text };
  },
});
