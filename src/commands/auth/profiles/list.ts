import { command } from "../../../cli/command.ts";
import { listing } from "../../../cli/progress.ts";
import { listProfiles } from "../../../client/auth/profiles.ts";

export default command({
  details: "`--json` prints an array.",
  examples: ["tangle auth profiles list"],
  async run() {
    const profiles = await listProfiles();
    const rows = profiles.map((one) => [one.name, one.baseUrl, one.store ?? "none", one.active ? "active" : ""]);
    const hint = "No profiles. Make one with: tangle auth login --base-url <url>";
    return listing(profiles, ["NAME", "HOST", "KEY"], rows, hint);
  },
});
