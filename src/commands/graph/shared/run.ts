// From a graph or a stored run, and flags, to a run that goes on.

import { TangleError } from "../../../base/errors.ts";
import { definedIn } from "../../../base/fields.ts";
import type { Context, Outcome } from "../../../cli/command.ts";
import { type Flags, type FlagValues, flag, needing, usageError } from "../../../cli/flags.ts";
import { status } from "../../../cli/progress.ts";
import { STDOUT, styleFor, terminalWidth } from "../../../cli/terminal.ts";
import { drawGraph } from "../../../cli/views/graph/draw.ts";
import type { Client } from "../../../client/client.ts";
import { requireOurEngine } from "../../../client/hosted/fit.ts";
import { allNodes, type Graph, type GraphSource } from "../../../formats/graph/graph.ts";
import type { Plan, Terms } from "../../../graph/run/request.ts";
import { mergeSeatOptions } from "../../../graph/run/state.ts";
import { checkAnswers, refuseAmbiguous } from "../../../graph/run/status.ts";
import { repositoryTop } from "../../../workspace/git/top.ts";
import { BUDGET_FLAGS, MILLISECONDS } from "../../shared/flags.ts";
import { launchOf, runFailure } from "../../shared/run.ts";
import { SOURCE_FLAGS, sourceRequest } from "../../shared/source.ts";
import { CHECK_TERM_FLAGS, checkTerms } from "../../shared/verify.ts";
import { loadGraph, PARAM_FLAG, splitParams } from "./library.ts";
import { clientFor, loadGraphRun } from "./load.ts";
import { checkSeats, SEAT_FLAGS, seatOptions } from "./seats.ts";
import { watchGraph } from "./watch.ts";

/** A run keeps these from its start. */
export const START_FLAGS = {
  from: flag.string("dir", "Work on a copy of this folder, not of the current repository"),
  ...needing(undefined, SOURCE_FLAGS),
  ...CHECK_TERM_FLAGS,
} as const satisfies Flags;

export const RUN_FLAGS = {
  param: { ...PARAM_FLAG, description: "Set a parameter, or answer one visit to a gate with gate.<id>=<choice>" },
  note: flag.string("text", "What the step after an answered gate should know"),
  ...SEAT_FLAGS,
  ...BUDGET_FLAGS,
  maxIterations: {
    ...BUDGET_FLAGS.maxTokens,
    description: "Stop before making more visits to agents and check nodes than this",
  },
  deadline: { ...MILLISECONDS, description: "Stop once nodes have been running for this long" },
  ...START_FLAGS,
} as const satisfies Flags;

/** The flags that `graph run` has besides. */
type LaunchFlags = { cloud?: boolean; detach?: boolean; runName?: string; dryRun?: boolean; rewind?: string };
type RunFlags = FlagValues<typeof RUN_FLAGS> & LaunchFlags;

function termsOf(graph: Graph, flags: RunFlags): Terms {
  const { maxTokens, maxSpendUsd: maxUsd, maxIterations, deadline: deadlineMs, note } = flags;
  const answers = splitParams(flags.param).answers.map((answer) => ({ ...answer, note }));
  if (note !== undefined && answers.length === 0) throw usageError("--note goes with --param gate.<id>=<choice>");
  checkAnswers(graph, answers);
  return { seats: seatOptions(flags), budget: definedIn({ maxTokens, maxUsd, maxIterations, deadlineMs }), answers };
}

/** On a server a run is always detached, and followed unless the user asked to detach. */
async function launchFor(client: Client, flags: RunFlags, folder?: string): ReturnType<typeof launchOf> {
  const { cloud, detach = false, runName: name } = flags;
  return { ...(await launchOf(client, { detach, name }, folder)), detach: detach || cloud };
}

function checkWorkspace({ workspace }: Graph, { from }: RunFlags): void {
  if (workspace === "cwd" && !from) {
    throw new TangleError("UNSUPPORTED", "workspace: cwd is not supported", {
      cause: "a run never writes to your own folder",
      nextStep: "Add --from . to run it on a copy, and bring its changes back with `tangle graph apply`.",
    });
  }
  if (workspace === "fresh" && from)
    throw usageError("--from cannot be used with this graph", { cause: "workspace: fresh starts it with no files" });
}

export async function runGraphCommand(source: GraphSource, flags: RunFlags, context: Context): Promise<Outcome> {
  const { params } = splitParams(flags.param);
  const graph = await loadGraph(source, params, { signal: context.signal, warn: status.warn });
  const terms = termsOf(graph, flags);
  checkWorkspace(graph, flags);
  if (flags.dryRun) {
    const text = drawGraph(graph, styleFor(STDOUT), terminalWidth(STDOUT));
    return { data: { ok: true, dryRun: true, name: source.name, graph }, text };
  }
  const client = clientFor(context, flags.cloud);
  await requireOurEngine(client, "`graph run --cloud`");
  const protection = checkTerms(flags);
  const { runtime, network } = sourceRequest(flags);
  const plan: Plan = { graph, source, params, runtime, network, protection, cloud: flags.cloud || undefined };
  // Asked first, so that nothing is copied when no agent can run.
  const { secrets, shell } = await checkSeats(client, allNodes(graph), { ...terms.seats, runtime }, context.globals);
  const isFresh = graph.workspace === "fresh";
  const from = isFresh ? undefined : (flags.from ?? repositoryTop());
  if (!from && !isFresh)
    status.info("This is no git repository, so the run starts with no files. --from names a folder to copy");
  const sandbox = sourceRequest({ ...flags, from });
  const launch = await launchFor(client, flags, sandbox.source?.path);
  return watchGraph(client, { ...launch, spec: { plan, terms }, sandbox, secrets, input: { shell } }, context);
}

export async function resumeGraphCommand(wanted: string, flags: RunFlags, context: Context): Promise<Outcome> {
  const client = clientFor(context, flags.cloud);
  const run = await loadGraphRun(client, wanted);
  const { id: runId, plan, seats: earlier, walk } = run.state;
  try {
    const changed = Object.entries(splitParams(flags.param).params).find(([key, value]) => plan.params[key] !== value);
    if (changed)
      throw usageError(`--param ${changed[0]} cannot be changed with --resume`, { cause: "a run keeps its graph" });
    const terms = termsOf(plan.graph, flags);
    if (!flags.rewind) refuseAmbiguous(run.state, terms.answers ?? []);
    if (!flags.rewind && walk.top.ending && terms.answers?.length)
      status.warn("The run is over, so no gate takes that answer");
    // A run that is over needs no agent to say how it ended.
    const nodes = walk.top.ending && !flags.rewind ? [] : allNodes(plan.graph);
    const options = { ...mergeSeatOptions(earlier, terms.seats), runtime: plan.runtime };
    const { secrets, shell } = await checkSeats(client, nodes, options, context.globals);
    const { name, detach, follow } = await launchFor(client, flags);
    const request = flags.rewind
      ? { name, spec: { rewind: { runId, visit: flags.rewind }, terms }, input: { shell } }
      : { earlier: run, input: { terms, shell } };
    return await watchGraph(client, { ...request, detach, follow, secrets }, context);
  } catch (thrown) {
    return runFailure(runId, TangleError.from(thrown));
  }
}
