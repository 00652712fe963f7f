// The flags that go with `--from`, and making a sandbox from them.

import type { CreateSandboxInput, Sandbox } from "../../api/sandbox.ts";
import { ALLOWED_HOST, NETWORK_MODES, RUNTIME_IDS } from "../../base/names.ts";
import { type FlagValues, flag, usageError } from "../../cli/flags.ts";
import { createSpinner, warnOnce } from "../../cli/progress.ts";
import type { Client } from "../../client/client.ts";
import { createSandbox } from "../../client/sandboxes.ts";
import { resolveUserPath } from "../../formats/user-file.ts";
import { ENV, envOf, LIMIT_FLAGS, resourcesOf } from "./flags.ts";

export const SOURCE_FLAGS = {
  include: flag.string("glob", "Also copy ignored files and secrets that match", { repeatable: true, needs: "from" }),
  setup: flag.string("cmd", "Install dependencies with this command, not the lockfile's"),
  service: flag.string("cmd", "Start this, and wait until it listens, before each turn and check", {
    repeatable: true,
  }),
  env: ENV,
  runtime: flag.enum("name", RUNTIME_IDS, "How to isolate the sandbox (or set TANGLE_RUNTIME)"),
  environment: flag.string("image", "The image to use, on a runtime that has images"),
  network: flag.enum("mode", NETWORK_MODES, "What can be reached besides the model"),
  allowHost: flag.string("host[:port]", "Reach only these hosts, which may be private", {
    repeatable: true,
    format: ALLOWED_HOST,
  }),
  ...LIMIT_FLAGS,
};

type SourceValues = FlagValues<typeof SOURCE_FLAGS> & { from: string | undefined };

/** As git reads it, an address has a colon before any slash. A path is resolved here: the engine runs elsewhere. */
export const resolveGitUrl = (url: string): string => (/^[^/]*:/.test(url) ? url : resolveUserPath(url));

export function checkSourceFlags({ network, allowHost }: FlagValues<typeof SOURCE_FLAGS>): void {
  if (network === "none" && allowHost.length > 0) throw usageError("--allow-host cannot be used with --network none");
}

export function sourceRequest(flags: SourceValues): CreateSandboxInput {
  const { from, include, setup, runtime, environment, network, allowHost } = flags;
  return {
    source: from ? { path: resolveUserPath(from) } : undefined,
    include: include.length > 0 ? include : undefined,
    network: network || allowHost.length > 0 ? { mode: network, allowHosts: allowHost } : undefined,
    setup,
    services: flags.service.length > 0 ? flags.service : undefined,
    env: envOf(flags.env),
    runtime,
    environment,
    resources: resourcesOf(flags),
  };
}

export async function createWithProgress(client: Client, request: CreateSandboxInput): Promise<Sandbox> {
  using spinner = createSpinner();
  spinner.show("Making a sandbox");
  const sandbox = await createSandbox(client, request, spinner.follow);
  for (const warning of sandbox.warnings ?? []) warnOnce(warning);
  return sandbox;
}
