// What an agent holds only while it runs: a relay to its model, its login, its MCP servers and its profile's files.

import { posix } from "node:path";
import type { TangleError } from "../../base/errors.ts";
import { pick } from "../../base/fields.ts";
import type { ResolvedProfile, TurnSetup } from "../../harnesses/harness.ts";
import type { Context, RunTools } from "../engine.ts";
import type { Service } from "../gateway/gateway.ts";
import type { ModelRelay, RelayOptions } from "../gateway/model-relay.ts";
import { modelSettings } from "../gateway/providers.ts";
import { HUB_SERVER_NAME } from "../hub/grants.ts";
import { openHub, toolService } from "../hub/turn.ts";
import { planOf } from "../logins/find.ts";
import { withLogin } from "../logins/with-login.ts";
import { withProfile } from "../profiles/place.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { placeImages, placePersonalFiles } from "./attachments.ts";
import type { TurnPlan } from "./plan.ts";

export interface AgentHooks extends Omit<RelayOptions, "provider" | "caller" | "config" | "home"> {
  /** A Hub call waits for approval. Without this hook the agent is told so, and goes on. */
  onBlocked?(failure: TangleError): void;
}

/** Where in its home an agent keeps a conversation. */
export const sessionFolder = (sessionId: string): string => `.tangle/sessions/s-${sessionId}`;

/** The MCP server under which an agent sees the tools that its run gives it. */
const RUN_SERVER_NAME = "tangle";

function runToolService({ specs, call }: RunTools): Service {
  const tools = specs.map(({ parameters, ...tool }) => ({
    ...tool,
    inputSchema: { ...parameters, type: "object" as const },
  }));
  return toolService(tools, async (name, input) => ({ content: [{ type: "text", text: await call(name, input) }] }));
}

/** Gives `work` all that the agent needs to start, headless or not, and takes it away again afterwards. */
export function withAgentSetup<T>(
  context: Context,
  plan: TurnPlan,
  guest: Guest,
  hooks: AgentHooks,
  work: (setup: TurnSetup, relay: ModelRelay) => Promise<T>,
): Promise<T> {
  const { caller, signal, home } = context;
  const { onWarning } = hooks;
  const { agent, session, prompt, systemPrompt, config } = plan;
  for (const warning of plan.profile?.warnings ?? []) onWarning(warning);
  return guest.gateway.withRelay({ provider: agent.provider, caller, config, home, ...hooks }, (relay) => {
    const setup: TurnSetup = {
      workspace: guest.layout.cwd,
      home: guest.layout.home,
      prompt,
      systemPrompt,
      model: agent.model,
      gateway: agent.api && {
        url: guest.modelUrl,
        key: relay.key,
        api: agent.api,
        cloud: agent.provider.cloud,
        subscription: agent.login && { plan: planOf(agent.login) },
      },
      modelSettings: modelSettings(config, agent.provider, agent.model),
      kept: pick(
        caller,
        Object.keys(caller).filter((name) => agent.harness.keptVariables?.test(name)),
      ) as Record<string, string>,
      proxies: Object.fromEntries(Object.entries(guest.env).filter(([name]) => /^(https?|no)_proxy$/i.test(name))),
      resume: session.nativeId,
      sessionDir: posix.join(guest.layout.home, sessionFolder(session.sessionId)),
    };
    async function withTools(bare: TurnSetup): Promise<T> {
      await using opened = new AsyncDisposableStack();
      const servers: ResolvedProfile["mcp"] = {};
      const addServer = (name: string, service: Service): void => {
        const { authorization } = opened.use(guest.gateway.addService(service));
        const headers = { Authorization: authorization };
        servers[name] = { url: `${guest.modelUrl}/${name}/mcp`, transport: "http", headers };
      };
      const hub = opened.use(plan.granted && openHub(context, plan, plan.granted, hooks.onBlocked));
      if (hub) addServer(HUB_SERVER_NAME, hub.serve);
      if (context.tools) addServer(RUN_SERVER_NAME, runToolService(context.tools));
      return await withProfile(context, { ...plan, servers }, guest, bare, async (complete) => {
        // After the profile, which clears the folders that these go in.
        if (session.personal) await placePersonalFiles(context, guest, agent.harness, complete, onWarning);
        return work({ ...complete, images: await placeImages(guest, plan.request, complete, signal) }, relay);
      });
    }
    return agent.login ? withLogin(agent.login, { guest, setup, onWarning, signal }, withTools) : withTools(setup);
  });
}
