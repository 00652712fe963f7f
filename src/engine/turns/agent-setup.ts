import { posix } from "node:path";
import type { TurnSetup } from "../../harnesses/harness.ts";
import type { Context } from "../engine.ts";
import type { ModelRelay, RelayOptions } from "../gateway/model-relay.ts";
import { type HubHooks, withHub } from "../hub/turn.ts";
import { type LoginHooks, withLogin } from "../logins/with-login.ts";
import { withProfile } from "../profiles/place.ts";
import type { Box } from "../sandboxes/box.ts";
import { type ClientToolHooks, withClientTools } from "./client-tools.ts";
import type { TurnPlan } from "./plan.ts";

export type AgentHooks = Pick<RelayOptions, "onCall" | "onSpend" | "onWarning" | "onFatal" | "allowance"> &
  LoginHooks &
  HubHooks &
  ClientToolHooks;

/** Where in its home an agent keeps a conversation. */
export const sessionFolder = (sessionId: string): string => `.tangle/sessions/s-${sessionId}`;

/** Gives `work` all that the agent needs to start, headless or not, and takes it away again afterwards. */
export function withAgentSetup<T>(
  context: Context,
  plan: TurnPlan,
  box: Box,
  hooks: AgentHooks,
  work: (setup: TurnSetup, relay: ModelRelay) => Promise<T>,
): Promise<T> {
  const { caller, signal } = context;
  const { agent, session, prompt, systemPrompt, config } = plan;
  for (const warning of plan.profile?.warnings ?? []) hooks.onWarning(warning);
  return box.gateway.withRelay({ provider: agent.provider, caller, config, ...hooks }, (relay) => {
    const setup: TurnSetup = {
      ...box.layout,
      prompt,
      systemPrompt,
      model: agent.model,
      gateway: agent.api && { url: box.modelUrl, key: relay.key, api: agent.api, subscription: Boolean(agent.login) },
      resume: session.nativeId,
      sessionDir: posix.join(box.layout.home, sessionFolder(session.sessionId)),
    };
    const withTools = (bare: TurnSetup): Promise<T> =>
      withHub(context, plan, box, hooks, (withHubTools) =>
        withClientTools(withHubTools, box, hooks, (withAllTools) =>
          withProfile(context, withAllTools, box, bare, (complete) => work(complete, relay)),
        ),
      );
    return agent.login ? withLogin(agent.login, { box, setup, hooks, signal }, withTools) : withTools(setup);
  });
}
