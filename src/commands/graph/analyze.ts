import { TangleError } from "../../base/errors.ts";
import { formatDuration } from "../../base/format.ts";
import { LIMITS } from "../../base/names.ts";
import { type Context, command } from "../../cli/command.ts";
import { type Flags, type FlagValues, needing } from "../../cli/flags.ts";
import { createSpinner, status } from "../../cli/progress.ts";
import { STDOUT, styleFor } from "../../cli/terminal.ts";
import { analysisText, factsText, setupText } from "../../cli/views/graph/findings.ts";
import type { Client } from "../../client/client.ts";
import { resolveProfile } from "../../client/profile/resolve.ts";
import { createSandbox } from "../../client/sandboxes.ts";
import type { AgentNode } from "../../formats/graph/graph.ts";
import type { Plan } from "../../graph/run/request.ts";
import { BUDGET_FLAGS } from "../shared/budget.ts";
import { MILLISECONDS } from "../shared/flags.ts";
import { LIMIT_FLAGS, resourcesOf } from "../shared/resources.ts";
import { runFailure } from "../shared/run.ts";
import type { Analyst } from "./shared/analyze/analyst.ts";
import { builtinAnalyst } from "./shared/analyze/analyst.ts";
import { braidAnalyst } from "./shared/analyze/braid.ts";
import { analysisBrief, evidenceOf, userMask } from "./shared/analyze/evidence.ts";
import { factsOf } from "./shared/analyze/facts.ts";
import { clientForRun, inspectRun, loadGraphRun, localClient, RUN } from "./shared/load.ts";
import { SEAT_FLAGS, seatOptions, seatsFor } from "./shared/seats.ts";

const MAX_TOKENS = 300_000;

const FLAGS = {
  profile: {
    type: "string",
    value: "name|path",
    required: true,
    description: "The agent profile that does the analysis",
  },
  dryRun: { type: "boolean", description: "Show what would do the analysis, and send it nothing" },
  timeout: { ...MILLISECONDS, default: 300_000, description: "End the analysis after this long" },
  builtin: { type: "boolean", description: "Run the profile on a local coding agent, not through Braid" },
  ...needing("builtin", {
    seat: { ...SEAT_FLAGS.seat, description: "Use harness/model@effort for the analysis" },
    seatAccount: { ...SEAT_FLAGS.seatAccount, conflicts: [] },
    secret: { ...SEAT_FLAGS.secret, description: "Let the profile use this stored secret" },
    ...BUDGET_FLAGS,
    ...LIMIT_FLAGS,
  }),
} as const satisfies Flags;

async function localAnalyst(
  client: Client,
  plan: Plan,
  flags: FlagValues<typeof FLAGS>,
  context: Context,
): Promise<Analyst> {
  const profile = await resolveProfile(flags.profile, {}, { signal: context.signal, warn: status.warn });
  const node: AgentNode = { kind: "agent", id: "analyst", profile, timeoutMs: LIMITS.timeoutMs };
  return builtinAnalyst(client, {
    node,
    seats: await seatsFor(client, [node], { ...seatOptions(flags), runtime: plan.runtime }, context.globals),
    budget: { maxTokens: flags.maxTokens ?? MAX_TOKENS, maxUsd: flags.maxSpendUsd },
    createSandbox: () =>
      createSandbox(client, { runtime: plan.runtime, network: plan.network, resources: resourcesOf(flags) }),
  });
}

export default command({
  details: [
    "The report opens with computed facts: the critical path, cost by node, and loops that made no progress. An agent with your profile then reads the run's record, with secrets removed.",
    "That agent runs through Braid (BRAID_BIN, or braid on PATH), as an ordinary turn. With --builtin it runs in a sandbox here, and stops at 300,000 tokens unless --max-tokens says otherwise.",
  ],
  args: { run: RUN },
  flags: FLAGS,
  examples: [
    "tangle graph analyze run_5282e1c7fd97 --profile ./reviewer.json",
    "tangle graph analyze run_5282e1c7fd97 --profile ./reviewer.json --builtin --max-spend-usd 0.5",
  ],
  async run({ args, flags, ...context }) {
    const client = localClient(context);
    // The run may be on the server, while the analyst always runs here.
    const runClient = await clientForRun(context, args.run);
    const run = await loadGraphRun(runClient, args.run);
    const report = await inspectRun(runClient, run.state.id);
    const style = styleFor(STDOUT);
    const known = { runId: report.runId, facts: factsOf(report) };
    const opening = factsText(known.facts, style);
    const late = new AbortController();
    const signal = AbortSignal.any([context.signal, late.signal]);
    const tooLong = new TangleError("TIMEOUT", `The analysis did not finish in ${formatDuration(flags.timeout)}`, {
      nextStep: "Allow longer with --timeout.",
    });
    try {
      const analyst = await (flags.builtin
        ? localAnalyst(client, run.state.plan, flags, context)
        : braidAnalyst(flags.profile, signal));
      const evidence = evidenceOf(report, await userMask());
      using spinner = createSpinner();
      using _timer = setTimeout(() => late.abort(tooLong), flags.timeout);
      if (flags.dryRun) {
        const setup = await analyst.describe(signal);
        const text = `${opening}\n\n${setupText(setup, Buffer.byteLength(evidence), style)}`;
        return { data: { ok: true, ...known, dryRun: true, setup, evidence }, text };
      }
      spinner.show("Analysing the run");
      const analysis = await analyst.analyse(analysisBrief(evidence), signal);
      return { data: { ok: true, ...known, analysis }, text: `${opening}\n\n${analysisText(analysis, style)}` };
    } catch (thrown) {
      // The facts were computed without the analyst, so they are printed anyway.
      const { data, failure } = runFailure(report.runId, TangleError.from(thrown));
      return { data: { ...(data as object), ...known }, text: `${opening}\n`, failure };
    }
  },
});
