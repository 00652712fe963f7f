// A profile as a harness gets it: merged, checked, and with its secrets filled in.
import type { HookEvent, Rule } from "../../channel/hook-policy.ts";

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

export interface ResolvedProfile {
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
  /** By the agent's own names. The hook runner refuses them too, but a tool that is not offered wastes no call. */
  toolsOff: string[];
  ruleLists: Rule[][];
  /** The events at which the agent must run the hook runner. */
  hookEvents: HookEvent[];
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
