// The flags that say where a dataset's cases run.

import { TangleError } from "../../../base/errors.ts";
import type { Context } from "../../../cli/command.ts";
import type { Flags, FlagValues } from "../../../cli/flags.ts";
import { createClient } from "../../../client/client.ts";
import { chooseTarget } from "../../../client/target.ts";
import { LIMIT_FLAGS, resourcesOf } from "../../shared/resources.ts";
import { SOURCE_FLAGS } from "../../shared/source.ts";
import type { CaseRunner } from "./dataset/check.ts";

export const MACHINE_FLAGS = {
  dockerHost: {
    type: "string",
    value: "ssh",
    format: {
      pattern: /^(ssh:\/\/)?(\w[\w.-]*@)?(\w[\w.-]*|\[[\da-f:.]+\])(:\d{1,5})?$/i,
      expected: "[ssh://][user@]host[:port]",
    },
    conflicts: ["runtime"],
    description: "Build, verify and grade with Docker on this ssh host",
  },
  runtime: SOURCE_FLAGS.runtime,
  environment: SOURCE_FLAGS.environment,
  ...LIMIT_FLAGS,
} as const satisfies Flags;

export function machineOf(
  flags: FlagValues<typeof MACHINE_FLAGS>,
  { signal }: Pick<Context, "signal">,
): Omit<CaseRunner, "id"> {
  const { dockerHost, runtime, environment } = flags;
  if (!dockerHost && (runtime ?? process.env.TANGLE_RUNTIME) === "host") {
    throw new TangleError("UNSUPPORTED", "A dataset cannot be run on the host runtime", {
      cause: "nothing there keeps the network and the hidden tests out of reach",
      nextStep: "Choose another --runtime, or use --docker-host.",
    });
  }
  const env = dockerHost ? { ...process.env, DOCKER_HOST: dockerHost.replace(/^(ssh:\/\/)?/i, "ssh://") } : process.env;
  const client = createClient(chooseTarget({ local: true }, env), { signal });
  return { client, machine: { runtime: dockerHost ? "docker" : runtime, environment, resources: resourcesOf(flags) } };
}
