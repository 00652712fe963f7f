import type { CostEstimate, Dispatched, Fleet, FleetUsage } from "../../api/fleet.ts";
import type { FleetEvent, FleetRun } from "../../api/fleet-run.ts";
import { EXIT } from "../errors.ts";
import { fields, formatCost, formatCount, formatDuration, plural, table } from "../format.ts";
import { oneLine, sanitise } from "../sanitise.ts";
import { STDOUT, styleFor } from "../terminal.ts";
import { noteLines } from "./changes.ts";
import type { RunView } from "./run-view.ts";

const { bold, dim } = styleFor(STDOUT);

const section = (title: string, text: string): string[] =>
  text.trim() ? [`${bold(oneLine(title))}\n${sanitise(text).trimEnd()}`] : [];

const percent = (share: number | null): string => (share === null ? "unknown" : `${Math.round(share * 100)}%`);

export const machineTable = (machines: Fleet["machines"]): string =>
  table(
    ["MACHINE", "ROLE", "STATUS", "SANDBOX"],
    machines.map(({ machineId, role = "worker", status = "", sandboxId }) => [machineId, role, status, sandboxId]),
  );

export function manifestText(fleetId: string, fleet: Omit<Fleet, "id">): string {
  const { status, createdAt, expiresAt, parent, policy, spend } = fleet;
  const about = {
    Fleet: fleetId,
    Status: status,
    Created: createdAt,
    Expires: expiresAt,
    Parent: parent?.fleetId,
    Policy: policy && Object.keys(policy).length > 0 ? JSON.stringify(policy) : undefined,
    Budget: spend?.capUsd ? `${formatCost(spend.remainingUsd)} left of ${formatCost(spend.capUsd)}` : undefined,
  };
  return `${sanitise(fields(about, String))}\n\n${machineTable(fleet.machines)}`;
}

export function dispatchText({ results }: Dispatched): string {
  const rows = results.map(({ machineId, ok, result, durationMs }) => [
    machineId,
    ok ? "ok" : "failed",
    String(result?.exitCode ?? "-"),
    formatDuration(durationMs),
  ]);
  const outputs = results.flatMap(({ machineId, result, error }) =>
    section(
      result?.truncated ? `${machineId} (only the end)` : machineId,
      [result?.stdout, result?.stderr, error?.message].flatMap((text) => text?.trimEnd() || []).join("\n"),
    ),
  );
  return [table(["MACHINE", "RESULT", "EXIT", "TIME"], rows), ...outputs].join("\n\n");
}

export function startedText({ fleetId, sandboxes }: Pick<FleetRun, "fleetId" | "sandboxes">): string {
  const agents = sandboxes.flatMap(({ agentIds }) => agentIds);
  return `Fleet ${fleetId}: ${plural(agents.length, "agent")} on ${plural(sandboxes.length, "machine")}`;
}

export function runText({ results }: FleetRun): string {
  const rows = results.map(({ agentId, status, durationMs, usage, costUsd, changes }) => [
    ...[agentId, status, formatDuration(durationMs), usage ? formatCount(usage.totalTokens) : "-", formatCost(costUsd)],
    changes ? `${plural(changes.files, "file")} +${changes.additions} -${changes.deletions}` : "-",
  ]);
  const answers = results.flatMap(({ agentId, result, error, notes }) => [
    ...section(agentId, [result, error].filter(Boolean).join("\n")),
    ...(notes ? [noteLines(notes, styleFor(STDOUT))] : []),
  ]);
  return [...answers, table(["AGENT", "STATUS", "TIME", "TOKENS", "COST", "CHANGES"], rows)].join("\n\n");
}

export function usageText({ usage, insights }: FleetUsage): string {
  const figures = {
    Machines: `${usage.runningMachines} running, ${usage.failedMachines} lost`,
    "Machine time": usage.meteredUsage && formatDuration(usage.meteredUsage.runtimeMs),
    Commands: usage.commands?.toString(),
    Succeeded: percent(insights.reliabilityScore),
    Parallelism: percent(insights.parallelismEfficiencyScore),
    Tokens: usage.tokens && formatCount(usage.tokens.totalTokens),
    "Model cost": formatCost(usage.modelCostUsd ?? null),
  };
  return [fields(figures, dim), ...insights.recommendedActions.map(oneLine)].join("\n");
}

export function costText(estimate: CostEstimate): string {
  const figures = {
    "Compute, an hour": formatCost(estimate.hourlyUsd),
    "Compute, whole lifetime": formatCost(estimate.estimatedMaxLifetimeUsd),
    "Compute so far": formatCost(estimate.computeCostUsd ?? null),
    "Models so far": formatCost(estimate.modelCostUsd ?? null),
  };
  return fields(figures, dim);
}

export default {
  logReader:
    ({ cyan, green, red }) =>
    ({ event, data }) => {
      if (event === "fleet.started") return `${cyan("•")} ${oneLine(startedText(data))}\n`;
      if (event !== "agent.finished") return undefined;
      const mark = data.status === "completed" ? green("✓") : red("✗");
      return `${mark} ${oneLine(`${data.agentId} ${data.status}${data.error ? `: ${data.error}` : ""}`)}\n`;
    },

  report: (run) => (run.results.length > 0 ? runText(run) : ""),

  // Whatever stopped an agent, the run exits 1. Only a fleet that could not be made has its error's own code.
  exitCode: ({ results }) => (results.some(({ errorCode }) => errorCode) ? EXIT.failure : undefined),
} satisfies RunView<FleetEvent, FleetRun>;
