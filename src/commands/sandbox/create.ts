import { DEFAULTS, SANDBOX_NAME } from "../../base/names.ts";
import { flag } from "../../cli/flags.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { sandboxLabel } from "../../cli/views/sandbox.ts";
import { withinTimeout } from "../../client/client.ts";
import { REASONING_EFFORTS } from "../../formats/profile/agent-fields.ts";
import { mergeProfiles } from "../../formats/profile/merge.ts";
import { secretKeysOf } from "../../formats/profile/secret-keys.ts";
import { clientCommand } from "../shared/command.ts";
import { addDefaults } from "../shared/defaults.ts";
import { ALWAYS_WAITS, backendOf, ENV, harnessFlag, RESOURCE_FLAGS, SECONDS, TIMEOUT } from "../shared/flags.ts";
import { PROFILE_FLAGS, secretsFor, withProfile } from "../shared/profile.ts";
import { checkSourceFlags, createWithProgress, SOURCE_FLAGS, sourceRequest } from "../shared/source.ts";
import { PROVISIONING_FLAGS, provisioningRequest, REFUSED_FLAGS } from "./shared/provisioning.ts";
import { REACH_FLAGS, reachRequest } from "./shared/reach.ts";

export default clientCommand({
  details:
    "Prints the new sandbox's id. A folder is copied with its uncommitted and untracked files, and is itself never written to. A sandbox that has been stopped keeps its files and starts again when it is used.",
  flags: {
    name: flag.string("name", "A name to use in place of the id", { format: SANDBOX_NAME, short: "n" }),
    from: flag.string("dir", "Start from a copy of this folder", { conflicts: ["gitUrl"] }),
    ...SOURCE_FLAGS,
    env: { ...ENV, variadic: true },
    environment: { ...SOURCE_FLAGS.environment, short: "e" },
    backend: harnessFlag("harness", "The agent that prompts here use"),
    backendModel: flag.string("model", "The model that prompts here use"),
    reasoningEffort: flag.enum("effort", REASONING_EFFORTS, "How hard that model thinks"),
    profile: PROFILE_FLAGS.profile,
    profileStdin: flag.boolean("Read the profile from stdin", {
      conflicts: ["profile", "gitTokenStdin", "storageSecretAccessKeyStdin"],
    }),
    ...RESOURCE_FLAGS,
    lifetime: {
      ...SECONDS,
      description: `Stop it after running this long, even mid-task. Unset: ${DEFAULTS.lifetimeSeconds}, once its work is done`,
    },
    idleTimeout: { ...SECONDS, default: DEFAULTS.idleTimeoutSeconds, description: "Stop it after this long unused" },
    ...REACH_FLAGS,
    ...PROVISIONING_FLAGS,
    wait: ALWAYS_WAITS,
    timeout: { ...TIMEOUT, description: "Give up if it is not ready in this long" },
  },
  refused: REFUSED_FLAGS,
  examples: [
    "tangle sandbox create --name my-box --from .",
    "tangle sandbox create --from . --include .env.test --network none --memory 2048",
    "tangle sandbox create --git-url https://example.com/app.git --git-ref main --backend codex",
    "tangle sandbox create --from . --secret NPM_TOKEN --storage-bucket backups",
    "tangle sandbox create --driver docker --accelerator-kind nvidia --gpu-max-lifetime 1h",
  ],
  // A snapshot has its sandbox's settings, and the file's `timeout` is a turn's.
  defaults: (flags, given) =>
    given.has("fromSnapshot")
      ? undefined
      : addDefaults(flags, given, {
          flagFor: { harness: "backend", model: "backendModel", timeout: null },
          withoutProject: given.has("gitUrl"),
        }),
  check: ({ flags }) => checkSourceFlags(flags),
  async run({ flags, client, signal }) {
    const { reasoningEffort } = flags;
    const named = backendOf(flags.backend, flags.backendModel);
    const own = await withProfile(named, { profile: flags.profileStdin ? "-" : flags.profile }, signal);
    const backend = reasoningEffort
      ? { ...own, profile: mergeProfiles(own?.profile, { model: { reasoningEffort } }) }
      : own;
    // Only the names are kept, but a missing secret is better found now than at the first prompt.
    if (client.target.kind === "local" || secretKeysOf(backend?.profile).length > 0)
      await secretsFor(backend?.profile, flags.secret);
    const request = {
      ...sourceRequest(flags),
      ...(await reachRequest(client, flags)),
      ...(await provisioningRequest(client, flags, signal)),
      ...{ name: flags.name, backend, secretNames: flags.secret.length > 0 ? flags.secret : undefined },
      ...{ maxLifetimeSeconds: flags.lifetime, idleTimeoutSeconds: flags.idleTimeout },
    };
    const sandbox = await withinTimeout(client, flags.timeout, (timed) => createWithProgress(timed, request));
    return { data: sandbox, text: oneLine(sandbox.id), done: `Created ${sandboxLabel(sandbox)}` };
  },
});
