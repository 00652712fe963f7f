// Who reads a run for `graph analyze`, and the analyst that runs on a local coding agent.

import type { Analysis, AnalystSetup } from "../../../../api/graph/findings.ts";
import { TangleError } from "../../../../base/errors.ts";
import { formatCost, formatCount } from "../../../../base/format.ts";
import { type Client, withSignal } from "../../../../client/client.ts";
import { type Consulting, consult } from "../consult.ts";

/** Whatever reads a run's evidence. The signal ends the work, and its reason is thrown. */
export interface Analyst {
  /** Sends nothing to a model. */
  describe(signal: AbortSignal): Promise<AnalystSetup>;
  analyse(brief: string, signal: AbortSignal): Promise<Analysis>;
}

const LABEL = "One turn of a local agent, not Braid's cited trace analysis";

export function builtinAnalyst(client: Client, consulting: Consulting): Analyst {
  const { node, seats, budget } = consulting;
  return {
    async describe(signal) {
      const { label } = await seats.take(node, { signal, onWait: () => {} });
      const caps = [
        budget.maxTokens && `${formatCount(budget.maxTokens)} tokens`,
        budget.maxUsd && formatCost(budget.maxUsd),
      ];
      return { profile: node.profile?.name, seat: label, budget: caps.filter(Boolean).join(", ") };
    },
    async analyse(brief, signal) {
      try {
        await using agent = await consult(withSignal(client, signal), consulting);
        const answer = await agent.ask(() => brief);
        if (!answer.text.trim()) throw new TangleError("AGENT_FAILED", "The agent gave no answer");
        return { by: "builtin", label: LABEL, ...answer };
      } catch (thrown) {
        throw signal.aborted ? signal.reason : thrown;
      }
    },
  };
}
