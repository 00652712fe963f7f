// Trying cases in sandboxes. A case is sound if its hidden tests fail on its base and pass with its fix.

import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import type { ProgressEvent, Sandbox } from "../../../../api/sandbox.ts";
import type { Verification } from "../../../../api/verification.ts";
import { TangleError } from "../../../../base/errors.ts";
import { tangleHome } from "../../../../base/local-engine.ts";
import type { Context } from "../../../../cli/command.ts";
import { type Flags, type FlagValues, flag } from "../../../../cli/flags.ts";
import { call } from "../../../../client/call.ts";
import { captureChanges } from "../../../../client/changes.ts";
import { type Client, createClient, withSignal } from "../../../../client/client.ts";
import { execCommand } from "../../../../client/exec.ts";
import { createSandbox, deleteSandbox, listSandboxes } from "../../../../client/sandboxes.ts";
import { chooseTarget } from "../../../../client/target.ts";
import { type Case, type Machine, sandboxFor } from "../../../../graph/measurement.ts";
import { lockFolder } from "../../../../workspace/apply/lock.ts";
import { checkWithHiddenTests } from "../../../../workspace/protect/hidden-tests.ts";
import { LIMIT_FLAGS, resourcesOf } from "../../../shared/flags.ts";
import { SOURCE_FLAGS } from "../../../shared/source.ts";
import { type Dataset, FILES, readCases, SPLITS } from "./read.ts";

export interface Flaw {
  reason: string;
  /** The end of the output that shows it. */
  output?: string;
}

/** A commit or a case that was looked at. With no flaw it is fit to measure on. */
export interface Finding {
  id: string;
  subject?: string;
  split?: string;
  flaw?: Flaw;
}

export interface CaseRunner {
  client: Client;
  /** Starts the name of each of its sandboxes. */
  id: string;
  machine: Machine;
  onProgress?(event: ProgressEvent): void;
}

/** Works after Ctrl-C. What it cannot remove, the next command on this dataset does. */
const discard = ({ client }: CaseRunner, { id }: Sandbox): Promise<void> =>
  deleteSandbox(withSignal(client, undefined), id).catch(() => {});

/** Keeps other commands off the dataset, and removes the sandboxes that a killed one left. */
export async function takeOver(runner: CaseRunner): Promise<Disposable> {
  const sandboxes = (): Promise<Sandbox[]> => listSandboxes(runner.client);
  // This starts the engine, which makes the home.
  await sandboxes();
  const folder = join(tangleHome(), "datasets", "locks", runner.id);
  mkdirSync(folder, { recursive: true });
  const busy = new AbortController();
  const lock = await lockFolder(folder, () => busy.abort(), busy.signal).catch((thrown) => {
    const advice = { nextStep: "Wait for it to end, or stop it there with Ctrl-C." };
    throw busy.signal.aborted ? new TangleError("IN_PROGRESS", "Another command has this dataset", advice) : thrown;
  });
  for (const sandbox of await sandboxes()) if (sandbox.name.startsWith(`${runner.id}-`)) await discard(runner, sandbox);
  return lock;
}

const CHECKS_AT_ONCE = 4;

const ending = (output: string): string => output.trim().split("\n").slice(-15).join("\n");

async function tryFix({ client }: CaseRunner, checked: Case, box: string, patch: string): Promise<Flaw | undefined> {
  async function grade(): Promise<Verification> {
    const { id, files } = await captureChanges(client, box);
    const body = await checkWithHiddenTests(checked, files);
    return call(client, "POST /v1/changes/{id}/verify", { params: { id }, body });
  }
  if ((await grade()).passed) return { reason: "its tests pass without the fix" };
  const said: Uint8Array[] = [];
  const onOutput = (_: string, bytes: Uint8Array): void => void said.push(bytes);
  const streams = { stdin: Bun.file(patch).stream(), onOutput };
  if ((await execCommand(client, box, { command: "git apply --whitespace=nowarn" }, streams)) !== 0)
    return { reason: "its fix does not apply", output: ending(Buffer.concat(said).toString()) };
  const { passed, exitCode, output } = await grade();
  if (passed) return undefined;
  return { reason: `its tests ${exitCode === null ? "time out" : "fail"} with the fix`, output: ending(output) };
}

/** What is wrong with the case, if anything. A fault of the machine's is thrown instead. */
export async function findFlaw(runner: CaseRunner, checked: Case): Promise<Flaw | undefined> {
  const patch = join(checked.folder, FILES.fix);
  if (!existsSync(patch)) return { reason: `it has no ${FILES.fix}` };
  try {
    const request = { name: `${runner.id}-${checked.digest}`, ...sandboxFor(checked, runner.machine) };
    const sandbox = await createSandbox(runner.client, request, runner.onProgress);
    return await tryFix(runner, checked, sandbox.id, patch).finally(() => discard(runner, sandbox));
  } catch (thrown) {
    const { code, summary } = TangleError.from(thrown);
    if (code !== "SETUP_FAILED") throw thrown;
    return { reason: "its set-up fails", output: summary };
  }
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
