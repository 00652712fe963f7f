import { FLEET_ID } from "../../../api/fleet-names.ts";
import { command } from "../../../cli/command.ts";
import { usageError } from "../../../cli/flags.ts";
import { status } from "../../../cli/progress.ts";
import { saveProfile } from "../../../client/profile/saved-profiles.ts";
import { ID_FLAG } from "../../fleet/shared/flags.ts";
import { PROFILE_SOURCE } from "../../shared/profile.ts";

export default command({
  details:
    "Keeps the profile on this machine, with the files that it refers to, and prints the `{profileId, revision}` that names it in a fleet's agent file. Saving a changed profile adds a revision.",
  args: { source: PROFILE_SOURCE },
  flags: { id: { ...ID_FLAG, description: "Save it under this id, not its name" } },
  examples: ["tangle agent profile save critic.json --id critic"],
  async run({ args, flags, signal }) {
    const { resolveProfile } = await import("../../../client/profile/resolve.ts");
    const profile = await resolveProfile(args.source, {}, { signal, warn: status.warn });
    const profileId = flags.id ?? profile.name ?? "";
    if (!FLEET_ID.pattern.test(profileId))
      throw usageError("This profile needs an --id", {
        cause: `to serve as one, its name must be ${FLEET_ID.expected}`,
      });
    const saved = { profileId, revision: await saveProfile(profileId, profile) };
    return { data: saved, text: JSON.stringify(saved) };
  },
});
