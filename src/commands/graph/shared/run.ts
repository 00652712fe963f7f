// From a graph or a stored run, and flags, to a run that goes on.

import { TangleError } from "../../../base/errors.ts";
import type { Context, Outcome } from "../../../cli/command.ts";
import { type Flags, type FlagValues, needing } from "../../../cli/flags.ts";
import { usageError } from "../../../cli/parse-flags.ts";
import { status } from "../../../cli/progress.ts";
import { STDOUT, styleFor, terminalWidth } from "../../../cli/terminal.ts";
import { drawGraph } from "../../../cli/views/graph/draw.ts";
import type { Client } from "../../../client/client.ts";
import { requireOurEngine } from "../../../client/hosted/fit.ts";
import type { AgentNode, Graph, GraphSource } from "../../../formats/graph/graph.ts";
import { secretKeysOf } from "../../../formats/profile/secret-keys.ts";
import { loadGraph } from "../../../graph/library.ts";
import { checkAnswers, refuseAmbiguous, rewindRun, startRun } from "../../../graph/run/drive.ts";
import type { Plan, Terms } from "../../../graph/run/entries.ts";
import { agentsOf } from "../../../graph/run/flow-index.ts";
import { loadRun } from "../../../graph/run/load.ts";
import { mergeSeatOptions } from "../../../graph/run/state.ts";
import { findSeats, type Seat, type SeatOptions, type Seats } from "../../../graph/seats.ts";
import { repositoryTop } from "../../../workspace/git/top.ts";
import { BUDGET_FLAGS } from "../../shared/budget.ts";
import { MILLISECONDS } from "../../shared/flags.ts";
import { secretsFor } from "../../shared/profile.ts";
import { createWithProgress, SOURCE_FLAGS, sourceRequest } from "../../shared/source.ts";
import { VERIFY_FLAGS } from "../../shared/verify.ts";
import { cloudClient, localClient } from "./client.ts";
import { hostInView } from "./cloud.ts";
import { driveInView, runFailure } from "./drive.ts";
import { PARAM_FLAG, splitParams } from "./params.ts";
import { SEAT_FLAGS, seatOptions, terminalHelp } from "./seats.ts";

/** A run keeps these from its start. */
export const START_FLAGS = {
  from: { type: "string", value: "dir", description: "Work on a copy of this folder, not of the current repository" },
  ...needing(undefined, { ...SOURCE_FLAGS, protect: VERIFY_FLAGS.protect, noProtect: VERIFY_FLAGS.noProtect }),
} as const satisfies Flags;

export const RUN_FLAGS = {
  param: { ...PARAM_FLAG, description: "Set a parameter, or answer one visit to a gate with gate.<id>=<choice>" },
  note: { type: "string", value: "text", description: "What the step after an answered gate should know" },
  ...SEAT_FLAGS,
  ...BUDGET_FLAGS,
  maxIterations: { ...BUDGET_FLAGS.maxTokens, description: "Stop before making more visits to agents than this" },
  deadline: { ...MILLISECONDS, description: "Stop once nodes have been running for this long" },
  ...START_FLAGS,
} as const satisfies Flags;

type RunFlags = FlagValues<typeof RUN_FLAGS> & { cloud?: boolean; detach?: boolean };

function termsOf(graph: Graph, flags: RunFlags): Terms {
  const { maxTokens, maxSpendUsd: maxUsd, maxIterations, deadline: deadlineMs, note } = flags;
  const answers = splitParams(flags.param).answers.map((answer) => ({ ...answer, note }));
  if (note !== undefined && answers.length === 0) throw usageError("--note goes with --param gate.<id>=<choice>");
  checkAnswers(graph, answers);
  const caps = Object.entries({ maxTokens, maxUsd, maxIterations, deadlineMs }).filter(([, cap]) => cap !== undefined);
  return { seats: seatOptions(flags), budget: Object.fromEntries(caps), answers };
}

/** Each node is given only the secrets that its own profile names. */
export async function seatsFor(
  client: Client,
  { graph, runtime, cloud }: Plan,
  options: SeatOptions,
  { globals }: Context,
): Promise<Seats> {
  const agents = agentsOf(graph);
  const secretsOf = ({ profile }: AgentNode): Promise<Seat["secrets"]> =>
    secretsFor(
      profile,
      secretKeysOf(profile).filter((key) => options.secrets?.includes(key)),
    );
  for (const node of agents) await secretsOf(node);
  // A server uses its own keys, so signing in here would mend nothing.
  const help = terminalHelp(client, { json: globals.json || Boolean(cloud) });
  const seats = await findSeats(client, agents, { ...options, runtime }, help);
  const take: Seats["take"] = async (node, terms) =>
    Object.assign(await seats.take(node, terms), { secrets: await secretsOf(node) });
  return { ...seats, take };
}

export async function runGraphCommand({
  source,
  flags,
  ...context
}: Context & { source: GraphSource; flags: RunFlags & { dryRun?: boolean } }): Promise<Outcome> {
  const { params } = splitParams(flags.param);
  const graph = await loadGraph(source, params, { signal: context.signal, warn: status.warn });
  const terms = termsOf(graph, flags);
  if (flags.dryRun) {
    const text = drawGraph(graph, styleFor(STDOUT), terminalWidth(STDOUT));
    return { data: { ok: true, dryRun: true, name: source.name, graph }, text };
  }
  const client = flags.cloud ? cloudClient(context) : localClient(context);
  await requireOurEngine(client, "`graph run --cloud`");
  const protection = { protect: flags.protect, protectDefaults: !flags.noProtect };
  const { runtime, network } = sourceRequest(flags);
  const plan: Plan = { graph, source, params, runtime, network, protection, cloud: flags.cloud || undefined };
  // Asked first, so that nothing is copied when no agent can run.
  const seats = await seatsFor(client, plan, terms.seats ?? {}, context);
  const from = flags.from ?? repositoryTop();
  if (!from) status.info("This is no git repository, so the run starts with no files. --from names a folder to copy");
  // Marked, so that the engine removes it if this command dies before the run has taken it over.
  const request = { ...sourceRequest({ ...flags, from }), metadata: { forGraphRun: true } };
  const sandbox = await createWithProgress(client, request);
  const id = await startRun(client, plan, sandbox.id, terms);
  if (flags.cloud) return hostInView(client, id, { terms: {}, detach: flags.detach }, context);
  return driveInView(client, id, { opening: [], seats }, context.globals);
}

export async function resumeGraphCommand(
  runId: string,
  flags: RunFlags & { rewind?: string },
  context: Context,
): Promise<Outcome> {
  const client = flags.cloud ? cloudClient(context) : localClient(context);
  const run = await loadRun(client, runId);
  const { plan, seats: earlier, walk } = run.state;
  try {
    const changed = Object.entries(splitParams(flags.param).params).find(([key, value]) => plan.params[key] !== value);
    if (changed)
      throw usageError(`--param ${changed[0]} cannot be changed with --resume`, { cause: "a run keeps its graph" });
    const terms = termsOf(plan.graph, flags);
    if (!flags.rewind) refuseAmbiguous(run.state, terms.answers ?? []);
    if (!flags.rewind && walk.top.ending && terms.answers?.length)
      status.warn("The run is over, so no gate takes that answer");
    // A run that is over needs no agent to say how it ended.
    const needed =
      walk.top.ending && !flags.rewind ? { ...plan, graph: { ...plan.graph, nodes: [], edges: [] } } : plan;
    const seats = await seatsFor(client, needed, mergeSeatOptions(earlier, terms.seats), context);
    const id = flags.rewind ? await rewindRun(client, run, flags.rewind) : runId;
    if (flags.cloud) return await hostInView(client, id, { terms, detach: flags.detach }, context);
    return await driveInView(client, id, { opening: [{ type: "resumed", ...terms }], seats }, context.globals);
  } catch (thrown) {
    return runFailure(runId, TangleError.from(thrown));
  }
}
