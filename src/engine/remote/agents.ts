// What a server asks of an agent before it starts: whose quota it spends, and what it may reach.
import { TangleError } from "../../base/errors.ts";
import type { SpendQuota } from "../budget/ledger.ts";
import type { Context } from "../engine.ts";
import type { TurnPlan } from "../turns/plan.ts";

/** Returns the quota that its model calls count against: that of whoever asked, in anybody's sandbox. */
export function admitAgent({ visitor, ledger, remote }: Context, { agent, granted }: TurnPlan): SpendQuota | undefined {
  if (visitor && granted) {
    throw new TangleError("FORBIDDEN", `Only ${remote?.user} can give an agent their Hub connections`, {
      cause: "the profile of this sandbox, session or prompt grants some",
      nextStep: "Use a sandbox and a session whose profile has no connections.",
    });
  }
  const quota = visitor ? visitor.quota : ledger.quota;
  if (!quota || (agent.api && !agent.login)) return quota;
  throw new TangleError("PRICE_UNKNOWN", `This server's spend quota cannot be held on ${agent.harness.id}`, {
    cause: "its model calls do not pass the gateway",
    nextStep: "Choose another --harness.",
  });
}
