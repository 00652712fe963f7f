// The command of a node with `check`. It runs as Tangle runs it, in plain /bin/sh, and always has a result.

import { join, posix } from "node:path";
import type { CheckResult } from "../../../api/graph/report.ts";
import { TangleError } from "../../../base/errors.ts";
import { formsOf } from "../../../base/mask.ts";
import { Tail } from "../../../base/tail.ts";
import { tryRead } from "../../../base/try-read.ts";
import { withDeadline } from "../../../engine/deadline.ts";
import type { Guest } from "../../../engine/sandboxes/guest.ts";
import { Job } from "../../../engine/sandboxes/job.ts";
import { bufferOutput } from "../../../engine/sandboxes/output.ts";
import type { CommandNode } from "../../../formats/graph/graph.ts";
import { isObject } from "../../../formats/profile/shapes.ts";
import { shortHash } from "../../../graph/run/visit.ts";
import { runFolder } from "../../records.ts";
import type { StepCommand } from "../step-sandbox.ts";
import { watchOutputs } from "./check-outputs.ts";
import { type Step, visitEnv } from "./step.ts";

const TIMEOUT_MS = 15 * 60_000;
const OUTPUT_BYTES = 64 * 1024;
/** More than the result keeps, so that a secret is taken out before the cut could split it. */
const BUFFERED_BYTES = 4 * OUTPUT_BYTES;

/** Writes the task and the evidence outside the workspace, and gives the variables that name them. */
async function placeInputs({ visit, signal }: Step, guest: Guest, task: unknown): Promise<Record<string, string>> {
  const folder = posix.join(guest.layout.home, ".tangle/graph");
  const env = { GRAPH_INPUT: `${folder}/input.json`, GRAPH_EVIDENCE: `${folder}/evidence` };
  async function write(script: string, path: string, value: unknown): Promise<void> {
    const job = new Job(guest, { argv: ["/bin/sh", "-c", script, "sh", path, folder], stdin: true });
    job.write(Buffer.from(`${JSON.stringify(value)}\n`)).catch(() => {});
    job.endInput();
    const output = bufferOutput(OUTPUT_BYTES);
    if ((await job.wait(output.add, signal)) !== 0)
      throw new TangleError("INVALID_STATE", `${path} could not be written`, { cause: output.read().stderr.trim() });
  }
  await write('rm -rf "$2" && mkdir -p "$2/evidence" && cat > "$1"', env.GRAPH_INPUT, task);
  for (const [id, result] of Object.entries(visit.evidence ?? {}))
    await write('cat > "$1"', `${env.GRAPH_EVIDENCE}/${id}.json`, result);
  return env;
}

/** In one pass, longest first, as one secret may hold another or be part of a mark. */
function redacted(text: string, secrets: Record<string, string>): string {
  const names = new Map(
    Object.entries(secrets).flatMap(([name, value]) => formsOf([value]).map((form) => [form, name])),
  );
  const forms = formsOf(Object.values(secrets)).map(RegExp.escape);
  return forms.length > 0
    ? text.replace(new RegExp(forms.join("|"), "g"), (form) => `[redacted:${names.get(form)}]`)
    : text;
}

function resultOf(exitCode: number | null, stdout: string, stderr: string): CheckResult {
  const output = new Tail(OUTPUT_BYTES);
  output.add(Buffer.from(stdout + stderr));
  const json: unknown = tryRead(() => JSON.parse(stdout.trimEnd().split("\n").at(-1) ?? ""));
  return { pass: exitCode === 0, exitCode, output: output.text(), json: isObject(json) ? json : undefined };
}

export function checkNodeCommand(step: Step<CommandNode>, task: unknown): StepCommand {
  const { context, signal, state, visit, run } = step;
  const { run: command, timeoutMs = TIMEOUT_MS, check: { secrets: names = [], outputs: wanted } = {} } = visit.node;
  const secrets = Object.fromEntries(Object.entries(run.secrets ?? {}).filter(([name]) => names.includes(name)));
  return async (guest, unstarted) => {
    if (unstarted) return resultOf(1, "", unstarted.summary);
    const env = { ...secrets, ...visitEnv(step, guest), ...(await placeInputs(step, guest, task)) };
    const keepOutputs = wanted && (await watchOutputs(guest, signal, wanted, run.secrets ?? {}));
    const output = bufferOutput(BUFFERED_BYTES);
    const late = new TangleError("TIMEOUT", "The check did not finish");
    const job = new Job(guest, { argv: ["/bin/sh", "-c", command], shell: true, env });
    const exitCode = await withDeadline(signal, timeoutMs, late, (cut) => job.wait(output.add, cut)).catch((thrown) =>
      thrown === late ? null : Promise.reject(thrown),
    );
    // A run's secrets all count, as an earlier node may have left its own in a file.
    const hide = (text: string): string => redacted(text, run.secrets ?? {});
    const { stdout, stderr } = output.read();
    const result = resultOf(exitCode, hide(stdout), hide(stderr));
    if (!keepOutputs) return result;
    const folder = join(runFolder(context.home, state.id), "outputs", shortHash(visit.id));
    // A server's paths are of no use to its users.
    const outputs = { ...(await keepOutputs(folder)), folder: context.remote ? undefined : folder };
    return { ...result, pass: result.pass && outputs.status === "retained", outputs };
  };
}
