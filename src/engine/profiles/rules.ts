// What the hook runner carries out: a profile's `permissions` and `tools` as rules, and its `hooks`.

import { messageOf } from "../../base/errors.ts";
import {
  HOOK_EVENTS,
  HOOKS_TIMEOUT_MS,
  isSwitchedOff,
  matchesWildcard,
  namesOfTool,
  type ProfileHook,
  type Rule,
  rulesFor,
  toolKey,
} from "../../channel/hook-policy.ts";
import type { AgentProfile, Decision } from "../../formats/profile/schema.ts";
import type { ProfileSupport, ResolvedProfile } from "../../harnesses/harness.ts";
import { exportLines } from "../../harnesses/profile.ts";
import type { Fit } from "./fit.ts";
import { invalid } from "./resources.ts";
import { resolveValues, type SecretValues } from "./secrets.ts";

type NamedRule = Rule & { field: string };

/** The tools whose input the hook runner can read. */
const TAKE_PATTERNS = ["bash", "read", "edit", "write", "webfetch"];

const nativeTools = ({ tools, otherTools }: ProfileSupport): string[] => [
  ...new Set([...Object.values(tools).flat(), ...otherTools]),
];

/** The wildcard patterns that a glob stands for: `**` acts as `*`, and with its slash it may also match nothing. */
const spellings = (pattern: string): string[] =>
  [...new Set([pattern, pattern.replaceAll("**/", "")])].map((spelling) => spelling.replace(/\*+/g, "*"));

function permissionRules(permissions: AgentProfile["permissions"], prefix: string, fit: Fit): NamedRule[] {
  return Object.entries(permissions ?? {}).flatMap(([tool, value]) => {
    const field = `${prefix}permissions.${tool}`;
    const decisions: Record<string, Decision> = typeof value === "string" ? { "*": value } : value;
    return Object.entries(decisions).flatMap(([pattern, decision]) => {
      if (decision === "ask") fit.note(`The profile's ${field} says ask, which counts as deny: nobody is asked`);
      const allow = decision === "allow";
      return spellings(pattern).map((pattern) => ({ field, tool: toolKey(tool), pattern, allow }));
    });
  });
}

/** Why the hook runner could not hold the agent to this deny. */
function whyUnenforceable({ tool, pattern }: Rule, support: ProfileSupport): string | undefined {
  const meant = nativeTools(support)
    .map((name) => ({ name, names: namesOfTool(support.tools, name) }))
    .filter(({ names }) => names.some((name) => matchesWildcard(tool, name)));
  const isAbsent = meant.length === 0 && Object.hasOwn(support.tools, tool);
  if (isAbsent) return undefined;
  if (meant.length === 0 && !/^mcp__.+__.|^mcp__.*\*$/.test(tool)) {
    return `it has no such tool; it has ${Object.keys(support.tools).join(", ")} and mcp__<server>__<tool>`;
  }
  const isReadable = ({ name, names }: (typeof meant)[number]): boolean =>
    !support.hostedTools?.includes(name) && names.some((one) => TAKE_PATTERNS.includes(one));
  if (pattern !== "*" && !(meant.length > 0 && meant.every(isReadable)))
    return "that tool can only be denied whole, not by a pattern";
}

/** Throws for a deny that the harness cannot be held to. `prefix` leads to a role's own fields. */
export function readRestrictions(
  { permissions, tools }: Pick<AgentProfile, "permissions" | "tools">,
  fit: Fit,
  prefix = "",
): Pick<ResolvedProfile, "ruleLists" | "toolsOff"> {
  const switches = Object.entries(tools ?? {}).map(([tool, allow]) => ({
    field: `${prefix}tools.${tool}`,
    tool: toolKey(tool),
    pattern: "*",
    allow,
  }));
  const ruleLists = [switches, permissionRules(permissions, prefix, fit)].filter((rules) =>
    rules.some(({ allow }) => !allow),
  );
  const { support } = fit;
  const denies = ruleLists.flat().filter(({ allow }) => !allow);
  for (const deny of denies) {
    const why = support ? whyUnenforceable(deny, support) : "it takes no rules from a profile";
    if (why) throw fit.cannotEnforce(deny.field, why);
  }
  if (!support) return { ruleLists, toolsOff: [] };
  const isOff = (name: string): boolean => {
    const names = namesOfTool(support.tools, name);
    // The hook runner never sees a hosted tool, so no pattern can make an exception for one.
    const lists = support.hostedTools?.includes(name)
      ? ruleLists.map((rules) => rules.filter(({ pattern }) => pattern === "*"))
      : ruleLists;
    return isSwitchedOff(lists, names);
  };
  const toolsOff = nativeTools(support).filter(isOff);
  // A role has only the agent's own switches: the hook runner is not told which role makes a call.
  const staysOn = nativeTools(support).filter((name) => !toolsOff.includes(name));
  const needsRunner = (rule: Rule): boolean => {
    const isWholeBuiltIn = rule.pattern === "*" && !/\*|^mcp__/.test(rule.tool);
    return !isWholeBuiltIn || staysOn.some((name) => rulesFor([rule], namesOfTool(support.tools, name)).length > 0);
  };
  const beyondRole = prefix ? denies.find(needsRunner) : undefined;
  if (beyondRole) {
    const why = "a subagent or a mode can only have built-in tools denied whole, by name";
    throw fit.cannotEnforce(beyondRole.field, why);
  }
  return { ruleLists, toolsOff };
}

const DEFAULT_TIMEOUT_MS = 60_000;

const looseName = (event: string): string => event.toLowerCase().replace(/[_-]/g, "");

function checkedMatcher(matcher: string | undefined, field: string): string | undefined {
  if (!matcher || matcher === "*") return undefined;
  try {
    return new RegExp(matcher).source;
  } catch (error) {
    const nextStep = "Write a regular expression for tool names, such as bash|edit.";
    throw invalid(field, `has a bad matcher (${messageOf(error)})`, nextStep);
  }
}

/** The hooks for the hook runner, and the variables that hold their scripts. */
export function readHooks(
  profile: AgentProfile,
  secrets: SecretValues,
  fit: Fit,
): { hooks: ProfileHook[]; env: Record<string, string> } {
  const hooks: ProfileHook[] = [];
  const env: Record<string, string> = {};
  for (const [name, list] of Object.entries(profile.hooks ?? {})) {
    const field = `hooks.${name}`;
    const event = HOOK_EVENTS.find((known) => looseName(known) === looseName(name));
    if (!fit.keepIf(event && fit.support, field, list) || !event) continue;
    for (const { command, matcher, timeoutMs = DEFAULT_TIMEOUT_MS, blocking, env: own } of list) {
      if (command.includes("\0")) throw invalid(field, "has a NUL byte in its command", "Remove it.");
      if (blocking && event !== "PreToolUse") fit.ignored.add(`${field}.blocking`);
      if (timeoutMs > HOOKS_TIMEOUT_MS)
        fit.note(`The profile's ${field} is ended after ${HOOKS_TIMEOUT_MS / 1000} s, the most that a hook can have`);
      const variable = `TANGLE_HOOK_${hooks.length}`;
      env[variable] = [...exportLines(resolveValues(own, secrets)), command].join("\n");
      hooks.push({ event, variable, matcher: checkedMatcher(matcher, field), timeoutMs, blocking });
    }
  }
  return { hooks, env };
}
