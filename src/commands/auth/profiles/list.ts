import { command } from "../../../cli/command.ts";
import { columns } from "../../../cli/format.ts";
import { status } from "../../../cli/progress.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import { STDOUT, styleFor } from "../../../cli/terminal.ts";
import { listProfiles } from "../../../client/auth/profiles.ts";

export default command({
  details: ["`--json` prints an array."],
  examples: ["tangle auth profiles list"],
  async run() {
    const profiles = await listProfiles();
    if (profiles.length === 0) {
      status.info("No profiles. Make one with: tangle auth login --base-url <url>");
      return { data: profiles };
    }
    const rows = profiles.map(({ name, baseUrl, store, active }) => [
      oneLine(name),
      oneLine(baseUrl),
      store ?? "none",
      active ? "active" : "",
    ]);
    return { data: profiles, text: columns([["NAME", "HOST", "KEY"].map(styleFor(STDOUT).dim), ...rows]) };
  },
});
