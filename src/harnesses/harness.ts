// What the engine needs from a harness, and what it gives one.
import type { McpServer } from "@agentclientprotocol/sdk";
import type { Image } from "../api/prompt.ts";
import type { Usage } from "../api/usage.ts";
import type { HarnessId, ModelApi } from "../base/names.ts";
import type { HookEvent, Policy, Rule } from "../channel/hook-policy.ts";
import type { ModelSettings } from "../formats/config.ts";
import type { ReasoningEffort } from "../formats/profile/schema.ts";
import type { LoginMethod } from "./login.ts";

/** The agent words its requests for this cloud, and the gateway passes them on. */
export interface Cloud {
  name: "bedrock" | "vertex" | "foundry";
  region?: string;
  project?: string;
}

/** The gateway: its origin (no `/v1`), this turn's placeholder key, and the API to speak to it. */
export interface GatewayAccess {
  url: string;
  key: string;
  api: ModelApi;
  /** The placeholder stands for a subscription's token, not for an API key. */
  subscription?: { plan?: string };
  cloud?: Cloud;
}

/** Everything an agent's launch depends on. Paths are as seen inside the sandbox. */
export interface TurnSetup {
  prompt: string;
  /** Each is also a file, at `path`. */
  images?: (Image & { path: string })[];
  /** Replaces the agent's own system prompt. */
  systemPrompt?: string;
  /** Absent only for a harness with `hasDefaultModel`. */
  model?: string;
  modelSettings?: ModelSettings;
  /** Absent when the agent calls its vendor itself, on `login`. */
  gateway?: GatewayAccess;
  /** `name` is the agent's own for the vendor. The login's file is in place for as long as the setup is. */
  login?: { name: string; env?: Record<string, string> };
  /** The agent's own id for the conversation to continue. */
  resume?: string;
  workspace: string;
  home: string;
  /** A folder outside the workspace that belongs to this session alone and lasts between its turns. */
  sessionDir: string;
  /** The sandbox's proxy variables. */
  proxies?: Record<string, string>;
  /** Those of the user's variables that match the harness's `keptVariables`. */
  kept?: Record<string, string>;
  extras?: Extras;
}

/** How an agent is set up, whether it runs headless or in its own interface. */
export interface Configuration {
  /** Arguments after the executable. */
  args: string[];
  env: Record<string, string>;
  /** Written before the agent starts, by absolute path. */
  files: Record<string, string>;
  /** Text that it adds to the project's files as it starts, by absolute path. */
  housekeeping?: Record<string, string>;
}

/** What a profile adds. `settings` go into the agent's own configuration file, where `configure` writes one. */
export interface Extras extends Partial<Configuration> {
  settings?: Record<string, unknown>;
  /** The text after the system prompt, for an agent that must be told it again in a continued session. */
  reminder?: string;
  /** For an agent that is told of them over ACP. */
  mcpServers?: McpServer[];
}

export interface Launch extends Configuration {
  stdin: string;
  /** For an agent driven by a dialogue: its reader sends `reply` events, and stdin closes at `end`. */
  keepStdinOpen?: boolean;
}

export type AgentEvent =
  | { type: "session"; id: string }
  /** More of the current message. A tool call or `message-end` closes that message. */
  | { type: "text"; delta: string }
  | { type: "message-end" }
  | { type: "tool-start"; id: string; name: string; input: unknown }
  | { type: "tool-end"; id: string; output: string; failed: boolean }
  /** The agent's own count since its last `usage` event. The gateway's count wins where there is one. */
  | { type: "usage"; usage: Usage }
  /** Something went wrong and the agent carried on. */
  | { type: "warning"; message: string }
  /** A tool was refused permission. */
  | { type: "denied"; tool: string }
  /** Text to write to the agent's stdin. */
  | { type: "reply"; text: string }
  /** The agent's own verdict. It should exit soon after. The answer is its last message, unless given here. */
  | { type: "end"; error?: string; answer?: string };

/** Turns one run's output into events. It does no I/O, and ignores what it does not recognise. */
export interface TurnReader {
  /** Called with each line of stdout that is a JSON object. */
  read(message: unknown): AgentEvent[];
  /** Text for its stdin that stops the turn, for an agent that would lose its latest history if killed. */
  interruption?(): string;
  /** Called when the process exits with no `end` so far, for an agent that has no closing message. */
  exited?(exitCode: number, stderr: string): AgentEvent[];
  /** For a reader that also emits events by itself: no more will be read. Resolves once it has emitted its last. */
  close?(): Promise<void>;
}

export interface TerminalLaunch extends Configuration {
  /** The prompt, when the arguments do not carry it: pasted once the interface is ready, and then sent. */
  paste?: string;
  /** A shell script to run first, with the same variables. */
  prepare?: string;
}

export interface HarnessTerminal {
  launch(turn: TurnSetup): TerminalLaunch;
  /** Matches the screen once the interface takes a prompt. Without it, a screen that has come to rest will do. */
  ready?: RegExp;
  /** A shell script, run with the launch's variables, and where in its output the conversation's id is. */
  conversation?: { script: string; id: RegExp };
}

/** What a harness can do with a profile, and how it passes one on to its agent. */
export interface ProfileSupport {
  features: readonly Feature[];
  /** It has no rules, hooks, skills or files. */
  takesOnlyTextAndServers?: boolean;
  /** Its own name for each effort that it has. */
  efforts: Partial<Record<ReasoningEffort, string>>;
  /** An empty list says that it has no such tool. A name left out cannot be denied. */
  tools: Policy["tools"];
  /** Its other tools, which a profile can name as it does. */
  otherTools: readonly string[];
  /** Tools that run at the provider, where the hook runner cannot see a call: they are on or off. */
  hostedTools?: readonly string[];
  /** It calls an MCP tool `<server>_<tool>`. */
  unprefixedMcpTools?: boolean;
  isNativeTool?(name: string, content: string): boolean;
  /** What `extras` writes in the session's folder, apart from `profile/`. It is removed around each turn. */
  owns: readonly string[];
  extras(resolved: ResolvedProfile, turn: TurnSetup): Extras;
}

/** Where the user keeps instructions, skills and commands for an agent. */
export interface PersonalFolder {
  /** In the user's home, unless their `variable` names another. */
  folder: string;
  variable?: string;
  /** Its place in the session's folder. Unset: the same place in the sandbox's home. */
  into?: string;
  /** Matches those of its entries that come along. */
  names: RegExp;
}

export interface Harness {
  id: HarnessId;
  executable: string;
  /** The command that installs the version we test against. */
  install: string;
  /** The model APIs it can speak, best first. With none, it works only on its login and picks its own model. */
  apis: readonly ModelApi[];
  /** It picks a model of its vendor's when given none. */
  hasDefaultModel: boolean;
  /** It reports a failure as if that were its answer, so a turn counts only if a model has answered. */
  mayAnswerWithError?: boolean;
  /** The user's variable that names its model when --model does not. */
  modelVariable?: string;
  /** The user's variables that it is given as they are. None holds a secret. */
  keptVariables?: RegExp;
  /** Each of these, when it is on, sends the agent to a cloud. */
  cloudVariables?: readonly string[];
  login?: LoginMethod;
  takesImages?: boolean;
  personal?: readonly PersonalFolder[];
  launch(turn: TurnSetup): Launch;
  reader(turn: TurnSetup, emit: (events: AgentEvent[]) => void): TurnReader;
  /** Without it, a profile gives only the model and the system prompt. */
  profile?: ProfileSupport;
  /** Its own interface, for `--interactive`. */
  terminal?: HarnessTerminal;
}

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

/** A profile as a harness gets it: merged, checked, and with its secrets filled in. */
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
