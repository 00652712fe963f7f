// What the routes under …/runtime/backend answer.
import type { HarnessId, ModelApi } from "../base/names.ts";

export interface RunningSession {
  sessionId: string;
  harness?: HarnessId;
  mode: "headless" | "interactive";
}

/** What a prompt with no flags would run, and what is running now. */
export interface BackendStatus {
  status: "idle" | "running" | "unavailable";
  type?: HarnessId;
  /** As the agent's own executable reports it in the sandbox. */
  version?: string;
  provider?: string;
  /** Absent when the agent's own default is used. */
  model?: string;
  profile?: string;
  sessions: RunningSession[];
  /** Why a prompt could not start. */
  error?: string;
}

export interface McpServerStatus {
  name: string;
  status: "connected" | "failed" | "disabled";
  transport?: "stdio" | "http" | "sse";
  serverInfo?: { name: string; version: string };
  tools?: string[];
  error?: string;
}

export interface BackendDescription {
  type: HarnessId;
  name: string;
  description: string;
  capabilities: { streaming: boolean; sessions: boolean; modelApis: readonly ModelApi[] };
}
