import { command } from "../../../cli/command.ts";
import { PROFILE_SOURCE } from "../../shared/profile.ts";

export default command({
  details: "The output is always JSON, and so are errors.",
  args: { source: PROFILE_SOURCE },
  output: "json",
  examples: [
    "tangle agent profile show agent-profile.json",
    "tangle agent profile show https://example.com/critic.json",
  ],
  async run({ args, signal }) {
    const { loadProfile } = await import("../../../client/profile/load.ts");
    return { data: await loadProfile(args.source, signal) };
  },
});
