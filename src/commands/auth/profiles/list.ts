import { command } from "../../../cli/command.ts";
import { table } from "../../../cli/format.ts";
import { emptyList } from "../../../cli/progress.ts";
import { listProfiles } from "../../../client/auth/profiles.ts";

export default command({
  details: "`--json` prints an array.",
  examples: ["tangle auth profiles list"],
  async run() {
    const profiles = await listProfiles();
    if (profiles.length === 0)
      return emptyList(profiles, "No profiles. Make one with: tangle auth login --base-url <url>");
    const rows = profiles.map(({ name, baseUrl, store, active }) => [
      name,
      baseUrl,
      store ?? "none",
      active ? "active" : "",
    ]);
    return { data: profiles, text: table(["NAME", "HOST", "KEY"], rows) };
  },
});
