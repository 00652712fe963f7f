// Settles a turn's session, agent, profile and prompt before anything starts, so that a bad request costs nothing.

import type { TurnEvent, TurnRequest } from "../../api/prompt.ts";
import type { Backend } from "../../api/sandbox.ts";
import type { VerifyChanges, VerifyRequest } from "../../api/verification.ts";
import { TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { LIMITS } from "../../base/names.ts";
import { tryRead } from "../../base/try-read.ts";
import { driverFor } from "../../drivers/registry.ts";
import type { Config } from "../../formats/config.ts";
import { readConfig } from "../../formats/config-file.ts";
import { checkNotice } from "../checks/prompts.ts";
import type { Context, HomeContext } from "../engine.ts";
import { approvalReminders, type Granted, planHub } from "../hub/grants.ts";
import { layerProfiles, withProfileChoices } from "../profiles/choose.ts";
import { type ProfilePlan, planProfile } from "../profiles/plan.ts";
import type { ExecutionRecord, SandboxRecord, SessionRecord, Store } from "../store/store.ts";
import { checkAttachments } from "./attachments.ts";
import { agentsIn, expectedAgents } from "./installed-agents.ts";
import { type SelectedAgent, selectAgent } from "./select-agent.ts";

/** A request that has been checked, with everything it left open decided. */
export interface TurnPlan {
  sandbox: SandboxRecord;
  request: TurnRequest;
  prompt: string;
  agent: SelectedAgent;
  session: SessionRecord;
  config: Config;
  systemPrompt?: string;
  profile?: ProfilePlan;
  /** Its Hub tools. */
  granted?: Granted;
  check?: VerifyChanges;
}

/** One prompt being carried out. `execution` is saved at each step that must survive a crash. */
export interface Turn extends TurnPlan {
  context: Context;
  execution: ExecutionRecord;
  emit(event: TurnEvent): void;
  elapsedMs(): number;
}

export function decodePrompt({ parts }: TurnRequest): string {
  const decoder = new TextDecoder("utf-8", { fatal: true });
  const prompt = tryRead(() => parts.map(({ text }) => decoder.decode(Uint8Array.fromBase64(text))).join("\n\n"));
  if (prompt === undefined) throw new TangleError("INVALID_TEXT_PART", "A text part must be base64 of UTF-8");
  if (prompt.trim() === "") throw new TangleError("VALIDATION_ERROR", "The prompt is empty");
  if (Buffer.byteLength(prompt) > LIMITS.promptBytes)
    throw new TangleError("LIMIT_EXCEEDED", "The prompt is over 1 MiB");
  return prompt;
}

function findSession(store: Store, sandbox: SandboxRecord, request: TurnRequest): SessionRecord | undefined {
  const session = request.sessionId ? store.sessions.get(`${sandbox.id}/${request.sessionId}`) : undefined;
  if (!session && request.requireSession) {
    const known = store.sessions.where("sandboxId", sandbox.id).map(({ sessionId }) => sessionId);
    throw new TangleError("NOT_FOUND", `Sandbox ${sandbox.name} has no session ${request.sessionId}`, {
      cause: known.length > 0 ? `its latest are ${known.slice(-5).join(", ")}` : "it has none yet",
      nextStep: "Leave out --session to start a new one.",
    });
  }
  const wanted = request.backend?.type;
  if (session && wanted && wanted !== session.harness) {
    throw new TangleError("USAGE", `Session ${session.sessionId} belongs to ${session.harness}, not ${wanted}`, {
      nextStep: "Leave out --harness to continue it, or --session to start a new one.",
    });
  }
  return session;
}

/** The request's choices, else the session's, else the sandbox's. A sandbox's go only with its own harness. */
function backendFor(request: TurnRequest, session: SessionRecord | undefined, sandbox: SandboxRecord): Backend {
  // Sending the same profile again must not override a model that the session chose with --model.
  const isRepeated = Bun.deepEquals(request.backend?.profile, session?.profile);
  const named = request.backend?.type ?? session?.harness;
  const own = withProfileChoices({ ...request.backend, type: named, ...(isRepeated && { profile: undefined }) });
  const backend = withProfileChoices(sandbox.backend, own.type);
  const type = own.type ?? backend.type;
  const defaults: Backend = !backend.type || backend.type === type ? backend : {};
  const inherited = session ? { provider: session.provider, model: session.model } : defaults.model;
  const account = request.backend?.account ?? session?.account ?? defaults.account;
  return { type, account, model: own.model ?? inherited };
}

/** A new command starts afresh. Otherwise the request adds to the check that the sandbox's work already has. */
function checkFor({ verify = {} }: TurnRequest, kept: VerifyRequest | undefined): VerifyRequest | undefined {
  if (verify === null) return undefined;
  const { retries, command = kept?.command, ...terms } = verify;
  if (command) return { ...(!verify.command && kept), ...terms, command };
  if (Object.keys(verify).length === 0) return undefined;
  throw new TangleError("USAGE", "There is no check for those options to apply to", {
    nextStep: "Name one with --verify.",
  });
}

/** The agent that `backend` gets, among the agents that this sandbox has. */
export async function selectAgentIn(
  context: HomeContext,
  sandbox: SandboxRecord,
  backend: Backend,
  config: Config,
): Promise<SelectedAgent> {
  const driver = driverFor(sandbox.template.runtime);
  const { caller, pool, signal } = context;
  const agents = driver.usesHostTools
    ? expectedAgents(driver, caller)
    : await pool.use(sandbox, caller, (guest) => agentsIn(guest, config, signal));
  return selectAgent(backend, { ...context, config, agents });
}

export async function planTurn(context: Context, sandbox: SandboxRecord, request: TurnRequest): Promise<TurnPlan> {
  const typed = decodePrompt(request);
  if (sandbox.bare)
    throw new TangleError("UNSUPPORTED", `Sandbox ${sandbox.name} takes no prompts`, {
      cause: "it was made with --bare",
    });
  const config = await readConfig(context.home);
  const earlier = findSession(context.store, sandbox, request);
  const agent = await selectAgentIn(context, sandbox, backendFor(request, earlier, sandbox), config);
  const sessionId = request.sessionId ?? newId("ses");
  const session: SessionRecord = {
    ...earlier,
    id: `${sandbox.id}/${sessionId}`,
    sandboxId: sandbox.id,
    sessionId,
    harness: agent.harness.id,
    provider: agent.provider.name,
    account: request.backend?.account ?? earlier?.account,
    model: agent.model,
    systemPrompt: request.systemPrompt ?? earlier?.systemPrompt,
    personal: request.personal ?? earlier?.personal,
    profile: request.backend?.profile ?? earlier?.profile,
  };
  checkAttachments(context, request, session, agent.harness);
  const merged = layerProfiles(sandbox.backend?.profile, session.profile);
  const granted = planHub(context.store, request, merged, agent.harness);
  if (context.tools && !agent.harness.profile) {
    throw new TangleError("UNSUPPORTED", `${agent.harness.id} cannot be given tools`, {
      cause: "tangle cannot add an MCP server to it",
    });
  }
  // The Hub's tools and the run's reach the agent as a profile's MCP servers, so either needs a profile.
  const profile = (merged || granted || context.tools) && planProfile(merged ?? {}, agent, request.secrets);
  const terms = checkFor(request, context.store.sandboxes.get(sandbox.id)?.check);
  if (request.hiddenTests && (!terms || request.verify?.retries))
    throw new TangleError("VALIDATION_ERROR", "hiddenTests need a check, with no retries");
  const check = terms && { ...terms, ...request.hiddenTests };
  const reminders = granted ? approvalReminders(context.store, granted, session) : [];
  const prompt = [typed, ...reminders, ...(check && !request.hiddenTests ? [checkNotice(check)] : [])].join("\n\n");
  if (earlier?.profile && !Bun.deepEquals(earlier.profile, session.profile)) {
    profile?.warnings.push(`This prompt's profile replaces the one that session ${sessionId} had, rules included`);
  }
  const systemPrompt = session.systemPrompt ?? (merged?.prompt?.systemPrompt || undefined);
  return { sandbox, request, prompt, agent, session, config, systemPrompt, profile, granted, check };
}
