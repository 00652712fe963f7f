import { tangleHome } from "../../../base/local-engine.ts";
import { command } from "../../../cli/command.ts";
import { usageError } from "../../../cli/flags.ts";
import { status } from "../../../cli/progress.ts";
import { listProfiles, requireProfile } from "../../../client/auth/profiles.ts";
import { updateConfig } from "../../../formats/config-file.ts";

const OVERRIDES = ["TANGLE_BASE_URL", "SANDBOX_BASE_URL", "TANGLE_PROFILE", "SANDBOX_PROFILE"];

export default command({
  details:
    "Commands then go to that profile's host. With `--local` in place of a name they run on this machine again, and every key is kept. `TANGLE_PROFILE` chooses a profile for one command.",
  args: { name: { description: "The profile", optional: true } },
  examples: ["tangle auth profiles use work", "tangle auth profiles use --local"],
  async run({ args: { name }, globals }) {
    if (globals.local === (name !== undefined)) {
      throw usageError("Give either a profile or --local", { fix: "tangle auth profiles list" });
    }
    const profile = name === undefined ? undefined : requireProfile(await listProfiles(), name);
    await updateConfig(tangleHome(), { activeAuthProfile: name });
    status.success(`Commands now run on ${profile?.baseUrl ?? "this machine"}`);
    const override = OVERRIDES.find((variable) => process.env[variable]);
    if (override) status.warn(`${override} is set, and comes first`);
    return { data: { profile: name ?? null, baseUrl: profile?.baseUrl ?? null } };
  },
});
