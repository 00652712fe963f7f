// The hook runner is a program in the sandbox that an agent runs at each step. It applies a profile's rules and hooks.

export const HOOK_EVENTS = ["SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop"] as const;
export type HookEvent = (typeof HOOK_EVENTS)[number];

/** The exit code by which a hook stops a tool call. */
export const BLOCKED = 2;

/** The most that kimi-code allows. An agent that stops waiting lets the call through, so hooks end sooner. */
export const RUNNER_TIMEOUT_SECONDS = 600;
export const HOOKS_TIMEOUT_MS: number = (RUNNER_TIMEOUT_SECONDS - 10) * 1000;

/** Names that mean the same on every harness. `edit` covers `write`. */
export const PORTABLE_TOOLS = [
  "bash",
  "read",
  "edit",
  "write",
  "glob",
  "grep",
  "webfetch",
  "websearch",
  "task",
  "skill",
] as const;
export type PortableTool = (typeof PORTABLE_TOOLS)[number];

export interface Rule {
  /** In the form of `toolKey`. It may hold `*`. */
  tool: string;
  /** For the command, path or URL. `*` is the whole tool. */
  pattern: string;
  allow: boolean;
}

export interface ProfileHook {
  event: HookEvent;
  /** The variable that holds its script, since that may hold secrets. */
  variable: string;
  matcher?: string;
  timeoutMs: number;
  blocking?: boolean;
}

export interface Policy {
  workspace: string;
  /** The agent's own tools under each portable name. */
  tools: Partial<Record<PortableTool, readonly string[]>>;
  /** MCP servers whose tools the agent calls `<server>_<tool>`. */
  unprefixedServers: string[];
  /** A call must pass every list. */
  ruleLists: Rule[][];
  hooks: ProfileHook[];
}

/** Agents differ in the case of a tool's name, and in whether they keep the hyphens of an MCP server's. */
export const toolKey = (name: string): string => name.toLowerCase().replaceAll("-", "_");

/** `*` is any text, `/` and line breaks included. */
export function matchesWildcard(pattern: string, text: string): boolean {
  const [first = "", ...rest] = pattern.split("*");
  const last = rest.pop();
  if (last === undefined) return text === first;
  let from = first.length;
  for (const part of rest) {
    const at = text.indexOf(part, from);
    if (at < 0) return false;
    from = at + part.length;
  }
  return text.startsWith(first) && text.endsWith(last) && from <= text.length - last.length;
}

/** Every name by which a rule or a matcher can mean one of the agent's tools. */
export function namesOfTool(tools: Policy["tools"], native: string): string[] {
  const key = toolKey(native);
  return [key, ...PORTABLE_TOOLS.filter((portable) => tools[portable]?.some((name) => toolKey(name) === key))];
}

export const rulesFor = (rules: Rule[], names: string[]): Rule[] =>
  rules.filter(({ tool }) => names.some((name) => matchesWildcard(tool, name)));

/** An allow is an exception to a deny only if it is narrower, so the order of rules never matters. */
export function isException(allow: Rule, deny: Rule): boolean {
  if (!allow.allow || !matchesWildcard(deny.pattern, allow.pattern)) return false;
  const isNarrowerTool = allow.tool !== deny.tool && matchesWildcard(deny.tool, allow.tool);
  const isWiderTool = allow.tool !== deny.tool && matchesWildcard(allow.tool, deny.tool);
  return isNarrowerTool || (!isWiderTool && allow.pattern !== deny.pattern);
}

/** No call of the tool could pass, so the agent need not be offered it. */
export function isSwitchedOff(ruleLists: Rule[][], names: string[]): boolean {
  return ruleLists
    .map((rules) => rulesFor(rules, names))
    .some((rules) =>
      rules.some((deny) => !deny.allow && deny.pattern === "*" && !rules.some((rule) => isException(rule, deny))),
    );
}
