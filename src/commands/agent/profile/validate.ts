import { command } from "../../../cli/command.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import { PROFILE_SOURCE } from "../../shared/profile.ts";

export default command({
  details:
    "Lists every problem with its line, its path and a way to mend it, and exits 65. It starts nothing, and does not fetch the files that the profile refers to.",
  args: { source: PROFILE_SOURCE },
  examples: [
    "tangle agent profile validate agent-profile.json",
    "tangle agent profile validate github:acme/agents/critic.json@v2 --json",
  ],
  async run({ args, signal }) {
    const { loadProfile } = await import("../../../client/profile/load.ts");
    const { name } = await loadProfile(args.source, signal);
    return { data: { ok: true, name: name ?? null }, text: `${name ? oneLine(name) : "The profile"} is valid` };
  },
});
