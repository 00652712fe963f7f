import { command } from "../../cli/command.ts";
import { flag } from "../../cli/flags.ts";
import { status } from "../../cli/progress.ts";
import { listProfiles, profileOfHost, removeProfile, requireProfile } from "../../client/auth/profiles.ts";
import { hostNamedIn } from "../../client/target.ts";

export default command({
  details:
    "Forgets the active profile and its key, or those of the host or profile that you name. The key stays valid until its host revokes it.",
  flags: { profile: flag.string("name", "Forget this profile") },
  examples: ["tangle auth logout", "tangle auth logout --profile work"],
  async run({ flags, globals }) {
    const profiles = await listProfiles();
    const host = hostNamedIn(globals, process.env);
    const implied = host ? profileOfHost(profiles, host) : profiles.find(({ active }) => active);
    const profile = flags.profile ? requireProfile(profiles, flags.profile) : implied;
    if (!profile) {
      status.info(host ? `You are not signed in to ${host}` : "No profile is active");
      return { data: { profile: null } };
    }
    const { name, baseUrl, active } = profile;
    await removeProfile(name);
    const done = `Signed out of ${baseUrl}${active ? ". Commands now run on this machine" : ""}`;
    return { data: { profile: name, baseUrl }, done };
  },
});
