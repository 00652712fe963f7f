import { tangleHome } from "../../base/local-engine.ts";
import { command } from "../../cli/command.ts";
import { emptyList } from "../../cli/progress.ts";
import { STDOUT, styleFor } from "../../cli/terminal.ts";
import { sandboxTable } from "../../cli/views/sandbox.ts";
import { connect } from "../../client/client.ts";
import { listSandboxes } from "../../client/sandboxes.ts";
import { peekConfig } from "../../formats/config-file.ts";

export default command({
  details: ["A star marks the one chosen with `tangle use`. `--json` prints an array."],
  flags: {
    status: {
      type: "enum",
      value: "status",
      options: ["pending", "provisioning", "running", "stopped", "failed", "expired"],
      description: "Only those in this state",
    },
    limit: { type: "integer", value: "n", min: 1, max: 1_000_000, description: "At most this many" },
  },
  examples: ["tangle sandbox list", "tangle sandbox list --status running --json"],
  async run({ flags, ...context }) {
    const sandboxes = await listSandboxes(connect(context), flags);
    if (sandboxes.length === 0 && flags.status) return emptyList([], `No ${flags.status} sandboxes`);
    if (sandboxes.length === 0) return emptyList([], "No sandboxes. Make one with: tangle sandbox create --from .");
    const { activeSandbox } = await peekConfig(tangleHome());
    return { data: sandboxes, text: sandboxTable(sandboxes, activeSandbox, styleFor(STDOUT)) };
  },
});
