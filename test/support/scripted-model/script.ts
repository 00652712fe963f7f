import type { Usage } from "../../../src/api/usage.ts";
import type { ModelApi } from "../../../src/base/names.ts";
import type { Conversation } from "./dialect.ts";

/** One model call, with the differences between APIs and agents taken out. */
export interface Turn {
  api: ModelApi;
  model: string;
  /** The last of `userTexts`, without the notice of its check. */
  prompt: string;
  /** Each user message so far, without the context that agents add in the user's name. */
  userTexts: string[];
  system: string;
  /** Since the latest prompt. */
  toolResults: string[];
  tools: string[];
  hasShell: boolean;
}

export type Reply = { usage?: Partial<Usage>; delayMs?: number } & (
  | { text: string }
  | { shell: string; text?: string }
  | { tool: string; input: unknown; text?: string }
  | { status: number; body?: unknown; headers?: Record<string, string> }
  /** After the status 200, and after `text` if there is any, the stream ends in an error of this type. */
  | { errorEvent: string; text?: string }
  /** Never answers. With `text`, it streams that much first. */
  | { hang: true; text?: string }
  /** Drops the connection partway through the answer. */
  | { cut: true; text?: string }
);

/** It keeps no state, because agents retry and make calls of their own, for a title or a summary. */
export type Script = (turn: Turn) => Reply | Promise<Reply>;

/** Each agent's shell tool, with its input for a command. codex's `exec` takes JavaScript. */
const SHELL_INPUTS: Record<string, (command: string) => unknown> = {
  Bash: (command) => ({ command }),
  bash: (command) => ({ command, description: "A step" }),
  run_shell_command: (command) => ({ command }),
  run_commands: (command) => ({ commands: [command] }),
  terminal: (command) => ({ command }),
  exec_command: (cmd) => ({ cmd }),
  exec: (cmd) => `text((await tools.exec_command(${JSON.stringify({ cmd })})).output)`,
};

const AGENT_CONTEXT =
  /^\s*(<(system-reminder|environment_context|user_instructions|turn_aborted|session_context)\b|# AGENTS\.md instructions)/;

/** What copilot and cline put in the same block as the user's words. */
const ADDED_IN_TEXT =
  /<current_datetime>.*?<\/current_datetime>\s*|\s*<(system[-_]reminder)>.*?<\/\1>\s*|<\/?user_input[^>]*>/gs;

const shellToolOf = (tools: string[]) => Object.keys(SHELL_INPUTS).find((name) => tools.includes(name));

export function shellCall(tools: string[], command: string) {
  const name = shellToolOf(tools);
  if (!name) throw new Error(`The script asked for a shell, but the tools offered are: ${tools.join(", ")}`);
  return { name, input: SHELL_INPUTS[name]?.(command) };
}

export function turnOf(api: ModelApi, model: string, { system, entries, tools }: Conversation): Turn {
  const userTexts: string[] = [];
  let toolResults: string[] = [];
  for (const entry of entries) {
    if ("toolResult" in entry) {
      toolResults.push(entry.toolResult);
      continue;
    }
    const typed = entry.user.filter((text) => !AGENT_CONTEXT.test(text)).map((text) => text.replace(ADDED_IN_TEXT, ""));
    if (typed.length === 0) continue;
    userTexts.push(...typed);
    toolResults = [];
  }
  const hasShell = shellToolOf(tools) !== undefined;
  const prompt = (userTexts.at(-1) ?? "").replace(/\n\n.*, the work is checked in[\s\S]*/, "");
  return { api, model, prompt, userTexts, system, toolResults, tools, hasShell };
}

/** Runs the commands one at a time, then answers. */
export function shellThenSay(commands: string[], answer: string | ((turn: Turn) => string)): Script {
  return (turn) => {
    const shell = commands[turn.toolResults.length];
    if (turn.hasShell && shell !== undefined) return { shell };
    return { text: typeof answer === "string" ? answer : answer(turn) };
  };
}
