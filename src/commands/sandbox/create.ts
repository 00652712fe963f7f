import { DEFAULTS, SANDBOX_NAME } from "../../base/names.ts";
import { flag } from "../../cli/flags.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { sandboxLabel } from "../../cli/views/sandbox.ts";
import { clientCommand } from "../shared/command.ts";
import { addDefaults } from "../shared/defaults.ts";
import { backendOf, harnessFlag, RESOURCE_FLAGS, SECONDS } from "../shared/flags.ts";
import { PROFILE_FLAGS, secretsFor, withProfile } from "../shared/profile.ts";
import { checkSourceFlags, createWithProgress, resolveGitUrl, SOURCE_FLAGS, sourceRequest } from "../shared/source.ts";
import { REACH_FLAGS, reachRequest } from "./shared/reach.ts";

export default clientCommand({
  details:
    "Prints the new sandbox's id. A folder is copied with its uncommitted and untracked files, and is itself never written to. A sandbox that has been stopped keeps its files and starts again when it is used.",
  flags: {
    name: flag.string("name", "A name to use in place of the id", { format: SANDBOX_NAME }),
    from: flag.string("dir", "Start from a copy of this folder", { conflicts: ["gitUrl"] }),
    gitUrl: flag.string("url", "Start from a clone of this repository"),
    gitRef: flag.string("ref", "The branch, tag or commit to check out", { needs: "gitUrl" }),
    ...SOURCE_FLAGS,
    backend: harnessFlag("harness", "The agent that prompts here use"),
    backendModel: flag.string("model", "The model that prompts here use"),
    ...PROFILE_FLAGS,
    ...RESOURCE_FLAGS,
    ...REACH_FLAGS,
    lifetime: {
      ...SECONDS,
      description: `Stop it after running this long, even mid-task. Unset: ${DEFAULTS.lifetimeSeconds}, once its work is done`,
    },
    idleTimeout: { ...SECONDS, default: DEFAULTS.idleTimeoutSeconds, description: "Stop it after this long unused" },
  },
  examples: [
    "tangle sandbox create --name my-box --from .",
    "tangle sandbox create --from . --include .env.test --network none --memory 2048",
    "tangle sandbox create --git-url https://example.com/app.git --git-ref main --backend codex",
  ],
  defaults: (flags, given) =>
    addDefaults(flags, given, {
      flagFor: { harness: "backend", model: "backendModel" },
      withoutProject: given.has("gitUrl"),
    }),
  check: ({ flags }) => checkSourceFlags(flags),
  async run({ flags, client, signal }) {
    const backend = await withProfile(backendOf(flags.backend, flags.backendModel), flags, signal);
    // Only the names are kept, but a missing secret is better found now than at the first prompt.
    await secretsFor(backend?.profile, flags.secret);
    const sandbox = await createWithProgress(client, {
      ...sourceRequest(flags),
      ...(await reachRequest(client, flags)),
      name: flags.name,
      git: flags.gitUrl ? { url: resolveGitUrl(flags.gitUrl), ref: flags.gitRef } : undefined,
      backend,
      secretNames: flags.secret.length > 0 ? flags.secret : undefined,
      maxLifetimeSeconds: flags.lifetime,
      idleTimeoutSeconds: flags.idleTimeout,
    });
    return { data: sandbox, text: oneLine(sandbox.id), done: `Created ${sandboxLabel(sandbox)}` };
  },
});
