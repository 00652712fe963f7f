// A profile as a harness gets it: merged, checked, and with its secrets filled in.
import type { HookEvent, Policy, Rule } from "../../channel/gate.ts";
import type { ReasoningEffort } from "../../formats/profile/schema.ts";
import type { Extras, TurnSetup } from "../harness.ts";

export type LocalMcpServer = { command: string; args: string[]; env: Record<string, string>; cwd?: string };
export type RemoteMcpServer = { url: string; transport: "http" | "sse"; headers: Record<string, string> };
export type ResolvedMcpServer = LocalMcpServer | RemoteMcpServer;

/** Text by path, relative to the folder that the harness chooses. */
export type Files = Record<string, string>;

/** A subagent or a mode. */
export interface Role {
  name: string;
  description: string;
  prompt: string;
  model?: string;
  maxSteps?: number;
  /** By the agent's own names. */
  toolsOff: string[];
}

export interface Equipment {
  /** Text to follow the system prompt. */
  appended?: string;
  /** By the agent's own name. */
  effort?: string;
  smallModel?: string;
  maxOutputTokens?: number;
  skills: Files;
  /** Those tool files that `isNativeTool` chose. */
  nativeTools: Files;
  agentFiles: Files;
  commands: Files;
  mcp: Record<string, ResolvedMcpServer>;
  subagents: Role[];
  modes: Role[];
  /** By the agent's own names. The gate refuses them too, but a tool that is not offered wastes no call. */
  toolsOff: string[];
  ruleLists: Rule[][];
  /** The events at which the agent must run the gate. */
  gateEvents: HookEvent[];
}

/** The fields that only some harnesses honour. */
export const FEATURES = [
  "model.small",
  "model.maxTotalOutputTokens",
  "resources.agents",
  "resources.commands",
  "mcp.*.transport: sse",
  "subagents",
  "subagents.*.model",
  "subagents.*.maxSteps",
  "subagents.*.tools",
  "modes",
] as const;
export type Feature = (typeof FEATURES)[number];

export interface ProfileSupport {
  features: readonly Feature[];
  /** Its own name for each effort that it has. */
  efforts: Partial<Record<ReasoningEffort, string>>;
  /** An empty list says that it has no such tool. A name left out cannot be denied. */
  tools: Policy["tools"];
  /** Its other tools, which a profile can name as it does. */
  otherTools: readonly string[];
  /** Tools that run at the provider, where the gate cannot see a call: they are on or off. */
  hostedTools?: readonly string[];
  /** It calls an MCP tool `<server>_<tool>`. */
  unprefixedMcpTools?: boolean;
  isNativeTool?(name: string, content: string): boolean;
  /** What `extras` writes in the session's folder, apart from `profile/`. It is removed around each turn. */
  owns: readonly string[];
  extras(equipment: Equipment, turn: TurnSetup): Extras;
}
