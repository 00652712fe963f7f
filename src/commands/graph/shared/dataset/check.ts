// A case is sound if its hidden tests fail on its base and pass with its fix.
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Finding, Flaw } from "../../../../api/graph/dataset.ts";
import { TangleError } from "../../../../base/errors.ts";
import { captureChanges } from "../../../../client/changes.ts";
import { execCommand } from "../../../../client/exec.ts";
import type { Case } from "../../../../graph/measurement.ts";
import { type Dataset, FILES, readCases, SPLITS } from "./read.ts";
import { type CaseRunner, discard, grade, setUpCase } from "./sandboxes.ts";

const CHECKS_AT_ONCE = 4;

const ending = (output: string): string => output.trim().split("\n").slice(-15).join("\n");

async function tryFix({ client }: CaseRunner, checked: Case, box: string, patch: string): Promise<Flaw | undefined> {
  if ((await grade(client, checked, await captureChanges(client, box))).passed)
    return { reason: "its tests pass without the fix" };
  const said: Uint8Array[] = [];
  const streams = {
    stdin: Bun.file(patch).stream(),
    onOutput: (_: string, bytes: Uint8Array) => void said.push(bytes),
  };
  if ((await execCommand(client, box, { command: "git apply --whitespace=nowarn" }, streams)) !== 0)
    return { reason: "its fix does not apply", output: ending(Buffer.concat(said).toString()) };
  const { passed, exitCode, output } = await grade(client, checked, await captureChanges(client, box));
  if (passed) return undefined;
  return { reason: `its tests ${exitCode === null ? "time out" : "fail"} with the fix`, output: ending(output) };
}

/** Throws what is wrong with the machine, as against the case. */
export async function findFlaw(runner: CaseRunner, checked: Case): Promise<Flaw | undefined> {
  const patch = join(checked.folder, FILES.fix);
  if (!existsSync(patch)) return { reason: `it has no ${FILES.fix}` };
  try {
    const sandbox = await setUpCase(runner, checked);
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
