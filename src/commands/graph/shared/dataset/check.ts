// Trying cases in sandboxes. A case is sound if its hidden tests fail on its base and pass with its fix.

import { existsSync, mkdirSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import type { ProgressEvent } from "../../../../api/sandbox.ts";
import type { Flaw } from "../../../../api/verification.ts";
import { TangleError } from "../../../../base/errors.ts";
import { tangleHome } from "../../../../base/local-engine.ts";
import type { Context } from "../../../../cli/command.ts";
import { type Flags, type FlagValues, flag } from "../../../../cli/flags.ts";
import { type Client, createClient } from "../../../../client/client.ts";
import { proveTask } from "../../../../client/proofs.ts";
import { listSandboxes } from "../../../../client/sandboxes.ts";
import { chooseTarget } from "../../../../client/target.ts";
import { type Case, type Machine, sandboxFor } from "../../../../graph/measurement.ts";
import { lockFolder } from "../../../../workspace/apply/lock.ts";
import { checkWithHiddenTests } from "../../../../workspace/protect/hidden-tests.ts";
import { decodeName } from "../../../../workspace/tree/paths.ts";
import { LIMIT_FLAGS, resourcesOf } from "../../../shared/flags.ts";
import type { Finding } from "../../../shared/passed-over.ts";
import { SOURCE_FLAGS } from "../../../shared/source.ts";
import { type Dataset, FILES, readCases, SPLITS } from "./read.ts";

export interface CaseRunner {
  client: Client;
  /** Names its lock. */
  id: string;
  machine: Machine;
  onProgress?(event: ProgressEvent): void;
}

/** Keeps other commands off the dataset. */
export async function takeOver(runner: CaseRunner): Promise<Disposable> {
  // This starts the engine, which makes the home.
  await listSandboxes(runner.client);
  const folder = join(tangleHome(), "datasets", "locks", runner.id);
  mkdirSync(folder, { recursive: true });
  const busy = new AbortController();
  return lockFolder(folder, () => busy.abort(), busy.signal).catch((thrown) => {
    const advice = { nextStep: "Wait for it to end, or stop it there with Ctrl-C." };
    throw busy.signal.aborted ? new TangleError("IN_PROGRESS", "Another command has this dataset", advice) : thrown;
  });
}

const CHECKS_AT_ONCE = 4;

/** What is wrong with the case, if anything. A fault of the machine's is thrown instead. */
export async function findFlaw(runner: CaseRunner, checked: Case): Promise<Flaw | undefined> {
  const patch = join(checked.folder, FILES.fix);
  if (!existsSync(patch)) return { reason: `it has no ${FILES.fix}` };
  const request = {
    sandbox: sandboxFor(checked, runner.machine),
    check: await checkWithHiddenTests(checked),
    solution: decodeName(await readFile(patch)),
  };
  const { flaw, onlyNamedTests, output } = await proveTask(runner.client, request, runner.onProgress);
  // A case names no tests, so all of them have to pass.
  return onlyNamedTests || flaw?.reason === "the fix makes no test pass"
    ? { reason: "its tests fail with the fix", output: output ?? flaw?.output }
    : flaw;
}

export async function* checkDataset(runner: CaseRunner, dataset: Dataset): AsyncGenerator<Finding> {
  for (const split of SPLITS) {
    const cases = await readCases(dataset, split);
    while (cases.length > 0) {
      const checks = cases.splice(0, CHECKS_AT_ONCE).map(async (checked): Promise<Finding> => {
        const flaw = await findFlaw(runner, checked);
        // A failing test's output would show a sealed case.
        return { id: checked.id, split, flaw: flaw && split === "test" ? { reason: flaw.reason } : flaw };
      });
      // If one throws, the others still get to remove their sandboxes.
      await Promise.allSettled(checks);
      yield* await Promise.all(checks);
    }
  }
}

const SSH_HOST = {
  pattern: /^(ssh:\/\/)?(\w[\w.-]*@)?(\w[\w.-]*|\[[\da-f:.]+\])(:\d{1,5})?$/i,
  expected: "[ssh://][user@]host[:port]",
};

export const MACHINE_FLAGS = {
  dockerHost: flag.string("ssh", "Build, verify and grade with Docker on this ssh host", {
    format: SSH_HOST,
    conflicts: ["runtime"],
  }),
  runtime: SOURCE_FLAGS.runtime,
  environment: SOURCE_FLAGS.environment,
  ...LIMIT_FLAGS,
} as const satisfies Flags;

export function machineOf(flags: FlagValues<typeof MACHINE_FLAGS>, { signal }: Context): Omit<CaseRunner, "id"> {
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
