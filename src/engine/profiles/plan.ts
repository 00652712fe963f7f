// Fits a profile to a harness. No I/O, so every refusal comes before anything is copied or paid for.
import { TangleError } from "../../base/errors.ts";
import type { HookEvent, ProfileHook } from "../../channel/hook-policy.ts";
import type { PlacedFile } from "../../channel/protocol.ts";
import type { AgentProfile } from "../../formats/profile/schema.ts";
import { secretKeysOf } from "../../formats/profile/secret-keys.ts";
import type { Files, ResolvedProfile, Role } from "../../harnesses/harness.ts";
import type { SelectedAgent } from "../turns/select-agent.ts";
import { layerProfiles, withoutProvider } from "./choose.ts";
import { Fit } from "./fit.ts";
import { checkName, readResources } from "./resources.ts";
import { readHooks, readRestrictions } from "./rules.ts";
import { resolveMcpServers, type SecretValues } from "./secrets.ts";

/** Holds secrets, so it is never stored. */
export interface ProfilePlan {
  resolved: ResolvedProfile;
  hooks: ProfileHook[];
  env: Record<string, string>;
  /** Tool files for the agent's PATH. */
  programs: Files;
  workspaceFiles: PlacedFile[];
  warnings: string[];
}

const INTERPRETERS = new Map(Object.entries({ py: "python3", js: "node", mjs: "node", cjs: "node", ts: "node" }));

function asProgram([name, content]: [string, string]): [string, string] {
  const interpreter = INTERPRETERS.get(name.split(".").pop() ?? "") ?? "sh";
  // A file in a subfolder is data for a program, so it gets no interpreter line.
  return [name, content.startsWith("#!") || name.includes("/") ? content : `#!/usr/bin/env ${interpreter}\n${content}`];
}

/** Refuses the fields that promise secrecy, since ignoring them would break that promise. */
function refuseHostedGuarantees({ confidential, proxySecrets }: AgentProfile): void {
  const field = Object.values(confidential ?? {}).some(Boolean)
    ? "confidential"
    : proxySecrets?.length && "proxySecrets";
  if (!field) return;
  throw new TangleError("UNSUPPORTED", `The profile's ${field} cannot be honoured`, {
    cause: "in a profile, only Tangle's hosted service provides it",
    nextStep: `Remove ${field} to run without it.`,
  });
}

function nameUnhonoured({ resources, model, extensions, seats = [] }: AgentProfile, fit: Fit): void {
  const fields = {
    extensions,
    "resources.knowledge": resources?.knowledge,
    "model.maxVisibleOutputTokens": model?.maxVisibleOutputTokens,
    "model.maxReasoningTokens": model?.maxReasoningTokens,
  };
  for (const [field, value] of Object.entries(fields)) fit.keepIf(false, field, value);
  if (seats[0]) fit.note(`The profile has seats: seat 0 is used, with your own credentials whatever its selector says`);
}

/** A turn has one provider, so a further model must be of that one. */
function sideModel(model: string | undefined, field: string, agent: SelectedAgent, fit: Fit): string | undefined {
  const { provider } = agent;
  const bare = model && withoutProvider(model, provider.name);
  const isOtherVendor = /^(anthropic|openai)$/.test(provider.name) && /^(anthropic|openai)\//.test(bare ?? "");
  return fit.keepIf(!isOtherVendor, field, bare) || undefined;
}

function readRoles(profile: AgentProfile, kind: "subagents" | "modes", agent: SelectedAgent, fit: Fit): Role[] {
  const roles: AgentProfile["subagents"] = fit.keep(kind, profile[kind]);
  return Object.entries(roles ?? {}).map(([name, role]) => {
    checkName(name, kind);
    const field = `${kind}.${name}`;
    const { toolsOff } = readRestrictions(role, fit, `${field}.`);
    if (toolsOff.length > 0 && !fit.has("subagents.*.tools"))
      throw fit.cannotEnforce(`${field} rules`, "its subagents have the main agent's tools");
    const description = role.description || name;
    const steps = role.maxSteps === undefined ? undefined : Math.max(1, Math.floor(role.maxSteps));
    return {
      name,
      description,
      prompt: role.prompt || description,
      model: sideModel(fit.keep("subagents.*.model", role.model, `${field}.model`), `${field}.model`, agent, fit),
      maxSteps: fit.keep("subagents.*.maxSteps", steps, `${field}.maxSteps`),
      toolsOff,
    };
  });
}

function readServers(profile: AgentProfile, secrets: SecretValues, fit: Fit): ResolvedProfile["mcp"] {
  const servers = Object.entries(resolveMcpServers(profile, secrets)).filter(([name, server]) => {
    checkName(name, "mcp");
    const isSse = "url" in server && server.transport === "sse";
    return isSse
      ? fit.keep("mcp.*.transport: sse", true, `mcp.${name} (sse)`)
      : fit.keepIf(fit.takesTextAndServers, `mcp.${name}`, true);
  });
  return Object.fromEntries(servers);
}

export function planProfile(profile: AgentProfile, agent: SelectedAgent, secrets: SecretValues = {}): ProfilePlan {
  refuseHostedGuarantees(profile);
  const fit = new Fit(agent.harness);
  const { support } = fit;
  const { prompt = {}, model = {} } = profile;
  const resources = readResources(profile);
  const restrictions = readRestrictions(profile, fit);
  const { hooks, env } = readHooks(profile, secrets, fit);
  const basic = <T>(field: string, value: T): T | undefined => fit.keepIf(support, field, value);
  const text = <T>(field: string, value: T): T | undefined => fit.keepIf(fit.takesTextAndServers, field, value);
  const texts = [
    text("prompt.appendSystemPrompt", prompt.appendSystemPrompt),
    ...(text("prompt.instructions", prompt.instructions) ?? []),
    text("resources.instructions", resources.instructions),
  ];
  const tools = Object.entries(basic("resources.tools", resources.tools) ?? {});
  const isNative = ([name, content]: [string, string]): boolean => support?.isNativeTool?.(name, content) ?? false;
  const effort = model.reasoningEffort && support?.efforts[model.reasoningEffort];
  fit.keepIf(effort, `model.reasoningEffort (${model.reasoningEffort})`, model.reasoningEffort);
  const ruleEvents: HookEvent[] = restrictions.ruleLists.length > 0 ? ["PreToolUse"] : [];
  const resolved: ResolvedProfile = {
    ...restrictions,
    appended: [...new Set(texts)].filter(Boolean).join("\n\n") || undefined,
    effort,
    smallModel: sideModel(fit.keep("model.small", model.small), "model.small", agent, fit),
    maxOutputTokens: fit.keep("model.maxTotalOutputTokens", model.maxTotalOutputTokens),
    skills: basic("resources.skills", resources.skills) ?? {},
    nativeTools: Object.fromEntries(tools.filter(isNative)),
    agentFiles: fit.keep("resources.agents", resources.agents) ?? {},
    commands: fit.keep("resources.commands", resources.commands) ?? {},
    mcp: readServers(profile, secrets, fit),
    subagents: readRoles(profile, "subagents", agent, fit),
    modes: readRoles(profile, "modes", agent, fit),
    hookEvents: [...new Set([...ruleEvents, ...hooks.map(({ event }) => event)])],
  };
  const workspaceFiles = basic("resources.files", resources.workspaceFiles) ?? [];
  nameUnhonoured(profile, fit);
  const lost = [...fit.ignored].filter((field) => field.startsWith("resources."));
  if (profile.resources?.failOnError && lost.length > 0) {
    throw new TangleError("UNSUPPORTED", `${agent.harness.id} cannot honour the profile's ${lost.join(", ")}`, {
      cause: "resources.failOnError is set",
      nextStep: "Remove that, or choose another --harness.",
    });
  }
  const programs = Object.fromEntries(tools.filter((tool) => !isNative(tool)).map(asProgram));
  return { resolved, hooks, env, programs, workspaceFiles, warnings: fit.warnings };
}

/** Throws whatever a turn would, except for a missing secret, since secrets come only with a prompt. */
export function checkProfileFits(given: AgentProfile | undefined, agent: SelectedAgent): void {
  const profile = layerProfiles(given);
  if (profile) planProfile(profile, agent, Object.fromEntries(secretKeysOf(profile).map((key) => [key, ""])));
}
