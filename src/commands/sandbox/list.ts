import { tangleHome } from "../../base/local-engine.ts";
import { flag } from "../../cli/flags.ts";
import { emptyList } from "../../cli/progress.ts";
import { sandboxTable } from "../../cli/views/sandbox.ts";
import { listSandboxes } from "../../client/sandboxes.ts";
import { peekConfig } from "../../formats/config-file.ts";
import { clientCommand } from "../shared/command.ts";

export default clientCommand({
  details: "A star marks the one chosen with `tangle use`. `--json` prints an array.",
  flags: {
    status: flag.enum(
      "status",
      ["pending", "provisioning", "running", "stopped", "failed", "expired", "all"],
      "Only those in this state",
      { short: "s" },
    ),
    limit: flag.integer("n", [1, 1_000_000], "At most this many", { short: "l" }),
  },
  examples: ["tangle sandbox list", "tangle sandbox list --status running --json"],
  async run({ flags, client, style }) {
    const status = flags.status === "all" ? undefined : flags.status;
    const sandboxes = await listSandboxes(client, { ...flags, status });
    if (sandboxes.length === 0 && status) return emptyList([], `No ${status} sandboxes`);
    if (sandboxes.length === 0) return emptyList([], "No sandboxes. Make one with: tangle sandbox create --from .");
    const { activeSandbox } = await peekConfig(tangleHome());
    return { data: sandboxes, text: sandboxTable(sandboxes, activeSandbox, style) };
  },
});
