import { openInBrowser } from "../cli/browser.ts";
import { flag } from "../cli/flags.ts";
import { printJson, printLine } from "../cli/output.ts";
import { status } from "../cli/progress.ts";
import { call } from "../client/call.ts";
import { requireOurEngine } from "../client/hosted/fit.ts";
import { clientCommand } from "./shared/command.ts";
import { handOver, startInBackground } from "./ui/shared/control.ts";

export default clientCommand({
  details: [
    "It prints the page's address and returns. A background process serves the page on loopback until `tangle ui stop`, or until no page has been open for a day. The address holds a token: whoever has it can do what you can there.",
    "The page acts with the keys, `git` and `gh` of the shell that last ran `tangle ui`. `--json` prints `{url, pid}`.",
  ],
  flags: {
    noOpen: flag.boolean("Only print the address"),
    port: flag.integer("n", [1, 65_535], "Listen on this port. Unset: any free one"),
    foreground: flag.boolean("Serve from this process, until Ctrl-C"),
  },
  examples: ["tangle ui", "tangle ui --no-open --json", "tangle ui --port 4780 --no-open"],
  async run({ flags: { noOpen, port, foreground }, client, globals, signal }) {
    // What is wrong with the engine or the key is better said here than in a browser.
    await requireOurEngine(client, "tangle ui");
    await call(client, "GET /v1/runs", { query: { limit: 0 } });
    const serving = foreground && (await (await import("./ui/shared/serve.ts")).serveDashboard(client, port, signal));
    if (!serving) await startInBackground(client.target, port, signal);
    const { url, pid, ticketUrl } = await handOver(client.target);
    if (!noOpen && !(await openInBrowser(ticketUrl))) status.info("No browser opened. Open this address in one.");
    if (!serving) return { data: { url, pid }, text: url, done: "The dashboard is up. `tangle ui stop` ends it." };
    // It must keep no folder of the user's busy.
    process.chdir("/");
    if (globals.json) printJson({ url, pid });
    else printLine(url);
    await serving.stopped;
    // The one document of `--json` has been printed.
    process.exit(0);
  },
});
