import { flag } from "../../cli/flags.ts";
import { writeText } from "../../cli/output.ts";
import { emptyList } from "../../cli/progress.ts";
import { revealControls } from "../../cli/sanitise.ts";
import { isTerminal, STDOUT } from "../../cli/terminal.ts";
import { call } from "../../client/call.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX } from "../shared/flags.ts";

export default clientCommand({
  details:
    "As in git, untracked files are left out. `tangle sandbox diff` shows all that has changed since the sandbox was made.",
  args: { box: BOX },
  flags: { ref: flag.string("ref", "Compare with this, and not with HEAD") },
  examples: ["tangle git diff my-box", "tangle git diff my-box --ref main"],
  async run({ args, flags, client, globals }) {
    const params = await locateRuntime(client, args.box);
    const data = await call(client, "GET /v1/sandboxes/{id}/runtime/git/diff", { params, query: { ref: flags.ref } });
    if (data.raw === "") return emptyList(data, "No tracked files changed");
    if (!globals.json) writeText(STDOUT, isTerminal(STDOUT) ? revealControls(data.raw) : data.raw);
    return { data };
  },
});
