import { TangleError } from "../../base/errors.ts";
import { LIMITS } from "../../base/names.ts";
import { type Context, command } from "../../cli/command.ts";
import { type Flags, type FlagValues, flag, needing } from "../../cli/flags.ts";
import { brief, formatCost, formatCount, formatDuration, paragraphs, plural } from "../../cli/format.ts";
import { createSpinner, status } from "../../cli/progress.ts";
import { oneLine, sanitise } from "../../cli/sanitise.ts";
import type { Style } from "../../cli/terminal.ts";
import { withSignal } from "../../client/client.ts";
import { resolveProfile } from "../../client/profile/resolve.ts";
import { createSandbox } from "../../client/sandboxes.ts";
import type { AgentNode } from "../../formats/graph/graph.ts";
import type { Plan } from "../../graph/run/request.ts";
import { BUDGET_FLAGS, LIMIT_FLAGS, MILLISECONDS, resourcesOf } from "../shared/flags.ts";
import { runFailure } from "../shared/run.ts";
import { braidAnalyst } from "./shared/analyze/braid.ts";
import { type Analysis, type Analyst, analysisBrief, evidenceOf, userMask } from "./shared/analyze/evidence.ts";
import { factsOf, factsText, section, spend } from "./shared/analyze/facts.ts";
import { consult } from "./shared/consult.ts";
import { loadGraphRun, localClient, openRun, RUN } from "./shared/load.ts";
import { SEAT_FLAGS, seatOptions, seatsFor } from "./shared/seats.ts";

const MAX_TOKENS = 300_000;

const FLAGS = {
  profile: flag.string("name|path", "The agent profile that does the analysis", { required: true }),
  dryRun: flag.boolean("Show what would do the analysis, and send it nothing"),
  timeout: { ...MILLISECONDS, default: 300_000, description: "End the analysis after this long" },
  builtin: flag.boolean("Run the profile on a local coding agent, not through Braid"),
  ...needing("builtin", {
    seat: { ...SEAT_FLAGS.seat, description: "Use harness/model@effort for the analysis" },
    seatAccount: { ...SEAT_FLAGS.seatAccount, conflicts: [] },
    secret: { ...SEAT_FLAGS.secret, description: "Let the profile use this stored secret" },
    ...BUDGET_FLAGS,
    ...LIMIT_FLAGS,
  }),
} as const satisfies Flags;
type Given = FlagValues<typeof FLAGS>;

function analysisText({ label, text, seat, usage, costUsd = null }: Analysis, { bold, dim }: Style): string {
  const footer = usage && dim(`${oneLine(seat ?? "")}: ${spend({ usage, costUsd })}`);
  return paragraphs([`${bold("Analysis")}\n${dim(label)}`, sanitise(text).trim(), footer]);
}

async function builtinAnalyst(plan: Plan, flags: Given, context: Context, signal: AbortSignal): Promise<Analyst> {
  const { runtime, network } = plan;
  const client = localClient(context);
  const profile = await resolveProfile(flags.profile, {}, { signal, warn: status.warn });
  const node: AgentNode = { kind: "agent", id: "analyst", profile, timeoutMs: LIMITS.timeoutMs };
  const seats = await seatsFor(client, [node], { ...seatOptions(flags), runtime }, context.globals);
  const { maxTokens = MAX_TOKENS, maxSpendUsd: maxUsd } = flags;
  const sandbox = { runtime, network, resources: resourcesOf(flags) };
  const consulting = {
    node,
    seats,
    budget: { maxTokens, maxUsd },
    createSandbox: () => createSandbox(client, sandbox),
  };
  return {
    async describe() {
      const { label } = await seats.take(node, { signal, onWait: () => {} });
      const caps = [`${formatCount(maxTokens)} tokens`, maxUsd && formatCost(maxUsd)];
      return { profile: profile.name, seat: label, budget: caps.filter(Boolean).join(", ") };
    },
    async analyse(prompt) {
      try {
        await using agent = await consult(withSignal(client, signal), consulting);
        const answer = await agent.ask(() => prompt);
        if (!answer.text.trim()) throw new TangleError("AGENT_FAILED", "The agent gave no answer");
        return { by: "builtin", label: "One turn of a local agent, not Braid's cited trace analysis", ...answer };
      } catch (thrown) {
        throw signal.aborted ? signal.reason : thrown;
      }
    },
  };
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
  async run({ args, flags, style, ...context }) {
    // The run may be on the server, while the analyst always runs here.
    const { client, report } = await openRun(context, args.run);
    const { state } = await loadGraphRun(client, report.runId);
    const known = { runId: report.runId, facts: factsOf(report) };
    const opening = factsText(known.facts, style);
    const late = new AbortController();
    const signal = AbortSignal.any([context.signal, late.signal]);
    const tooLong = new TangleError("TIMEOUT", `The analysis did not finish in ${formatDuration(flags.timeout)}`, {
      nextStep: "Allow longer with --timeout.",
    });
    try {
      const analyst = await (flags.builtin
        ? builtinAnalyst(state.plan, flags, context, signal)
        : braidAnalyst(flags.profile, signal));
      const evidence = evidenceOf(report, await userMask());
      using spinner = createSpinner();
      using _timer = setTimeout(() => late.abort(tooLong), flags.timeout);
      if (flags.dryRun) {
        const setup = await analyst.describe();
        const shown = { ...setup, evidence: `${plural(Buffer.byteLength(evidence), "byte")}, which --json shows` };
        const rows = Object.entries(shown).flatMap(([name, value]) =>
          value ? [[style.dim(name), brief(value, 200)]] : [],
        );
        const text = `${opening}\n\n${section("Nothing was sent. The analysis would use", rows, style)}`;
        return { data: { ok: true, ...known, dryRun: true, setup, evidence }, text };
      }
      spinner.show("Analysing the run");
      const analysis = await analyst.analyse(analysisBrief(evidence));
      return { data: { ok: true, ...known, analysis }, text: `${opening}\n\n${analysisText(analysis, style)}` };
    } catch (thrown) {
      // The facts were computed without the analyst, so they are printed anyway.
      const { data, failure } = runFailure(report.runId, TangleError.from(thrown));
      return { data: { ...(data as object), ...known }, text: `${opening}\n`, failure };
    }
  },
});
