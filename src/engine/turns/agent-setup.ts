import { posix } from "node:path";
import type { TurnSetup } from "../../harnesses/harness.ts";
import type { Context } from "../engine.ts";
import type { ModelPass, PassTerms } from "../gateway/model-pass.ts";
import type { Box } from "../sandboxes/box.ts";
import type { TurnPlan } from "./plan.ts";

export type AgentHooks = Pick<PassTerms, "onCall" | "onSpend" | "onWarning" | "onFatal">;

/** Gives `work` all that the agent needs to start, headless or not, and takes it away again afterwards. */
export function withAgentSetup<T>(
  { caller }: Context,
  { seat, session, prompt, config }: TurnPlan,
  box: Box,
  hooks: AgentHooks,
  work: (setup: TurnSetup, pass: ModelPass) => Promise<T>,
): Promise<T> {
  return box.gateway.withPass({ provider: seat.provider, caller, config, ...hooks }, (pass) => {
    const setup: TurnSetup = {
      ...box.layout,
      prompt,
      systemPrompt: session.systemPrompt,
      model: seat.model,
      gateway: { url: box.modelUrl, key: pass.key, api: seat.api },
      resume: session.nativeId,
      sessionDir: posix.join(box.layout.home, ".tangle", "sessions", `s-${session.sessionId}`),
    };
    return work(setup, pass);
  });
}
