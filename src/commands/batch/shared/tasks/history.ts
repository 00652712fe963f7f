// `--history`: tasks from the latest commits whose tests show their change.
import { join } from "node:path";
import type { BatchTask } from "../../../../api/batch/request.ts";
import type { CreateSandboxInput } from "../../../../api/sandbox.ts";
import type { Proof, VerifyRequest } from "../../../../api/verification.ts";
import { TangleError } from "../../../../base/errors.ts";
import { plural } from "../../../../base/format.ts";
import { tangleHome } from "../../../../base/local-engine.ts";
import { writePrivateFile } from "../../../../base/private-file.ts";
import { createSpinner, status } from "../../../../cli/progress.ts";
import type { Client } from "../../../../client/client.ts";
import { proveTask } from "../../../../client/proofs.ts";
import { type Commit, readHistory, type SplitCommit, splitCommit } from "../../../../workspace/source/commits.ts";
import { type Finding, findingLine, tallyFlaws } from "../../../shared/passed-over.ts";

const MAX_COMMITS = 5000;
/** This many in a row that cannot run their tests: the check is wrong, or the history is too old for today's tools. */
const MAX_BROKEN = 8;

export interface Mining {
  count: number;
  folder: string;
  sandbox: CreateSandboxInput;
  check: VerifyRequest;
}

/** What a mended machine could change is not kept. */
async function proofOf(
  client: Client,
  { folder, sandbox, check }: Mining,
  commit: Commit,
  split: SplitCommit,
): Promise<Proof> {
  const key = Bun.SHA256.hash(JSON.stringify([commit.id, sandbox, check]), "hex");
  const path = join(tangleHome(), "datasets", "proofs", `${key}.json`);
  const known = await Bun.file(path)
    .json()
    .catch(() => undefined);
  if (known) return known;
  using spinner = createSpinner();
  spinner.show(findingLine({ id: commit.id.slice(0, 12), subject: commit.subject, split: "trying it" }));
  const { parent: ref, testPatch, solution } = split;
  const proof = await proveTask(
    client,
    { sandbox: { ...sandbox, source: { path: folder, ref } }, check: { ...check, testPatch }, solution, twice: true },
    ({ event, data }) => spinner.trail(event === "progress" ? data.message : data.text),
  );
  if (!proof.flaw?.output) writePrivateFile(path, JSON.stringify(proof));
  return proof;
}

export async function tasksFromHistory(client: Client, mining: Mining): Promise<BatchTask[]> {
  const { git, commits } = await readHistory(mining.folder, "HEAD", MAX_COMMITS, client.signal);
  const [tasks, dropped]: [BatchTask[], Finding[]] = [[], []];
  let broken = 0;
  for (const commit of commits) {
    if (tasks.length === mining.count || broken === MAX_BROKEN) break;
    const finding = { id: commit.id.slice(0, 12), subject: commit.subject };
    const split = await splitCommit(git, commit);
    if (typeof split === "string" || !split.message) {
      dropped.push({ ...finding, flaw: { reason: typeof split === "string" ? split : "it has no message" } });
      continue;
    }
    const { flaw, output, ...tests } = await proofOf(client, mining, commit, split);
    status[flaw ? "info" : "success"](findingLine({ ...finding, flaw }));
    broken = flaw?.isBroken ? broken + 1 : 0;
    const { parent: ref, message, testPatch, solution } = split;
    if (flaw) dropped.push({ ...finding, flaw });
    else tasks.push({ id: finding.id, message, ref, testPatch, ...tests, solution });
  }

  const { reasons, examples } = tallyFlaws(dropped);
  if (tasks.length === 0) {
    throw new TangleError("SOURCE_INVALID", `None of ${plural(dropped.length, "commit")} suits as a task`, {
      cause: ["they were passed over as follows.", reasons, ...examples].join("\n"),
      nextStep: "A commit suits when its tests fail before it and pass after it. Check --verify and --setup.",
    });
  }
  const passedOver = dropped.length > 0 ? `. ${plural(dropped.length, "commit")} passed over:` : "";
  status.info(`${plural(tasks.length, "task")} from history${passedOver}`);
  for (const line of dropped.length > 0 ? reasons.split("\n") : []) status.info(line);
  if (tasks.length < mining.count) {
    const why =
      broken === MAX_BROKEN ? `the tests of the next ${MAX_BROKEN} could not be run` : "no older commit suits";
    status.warn(`There are fewer than the ${mining.count} that you asked for: ${why}`);
  }
  return tasks;
}
