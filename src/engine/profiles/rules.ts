// `permissions` and `tools` as the hook runner's rules.
import {
  isSwitchedOff,
  matchesWildcard,
  namesOfTool,
  type Rule,
  rulesFor,
  toolKey,
} from "../../channel/hook-policy.ts";
import type { AgentProfile, Decision } from "../../formats/profile/schema.ts";
import type { ProfileSupport } from "../../harnesses/harness.ts";
import type { Fit } from "./fit.ts";

export interface Restrictions {
  ruleLists: Rule[][];
  toolsOff: string[];
}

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
      return spellings(pattern).map((pattern) => ({
        field,
        tool: toolKey(tool),
        pattern,
        allow: decision === "allow",
      }));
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
): Restrictions {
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
  for (const deny of ruleLists.flat().filter(({ allow }) => !allow)) {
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
  const needsRunner = (rules: NamedRule[]): NamedRule | undefined =>
    rules.find(
      (rule) =>
        !rule.allow &&
        (rule.pattern !== "*" ||
          /\*|^mcp__/.test(rule.tool) ||
          nativeTools(support).some(
            (name) => !isOff(name) && rulesFor([rule], namesOfTool(support.tools, name)).length > 0,
          )),
    );
  const beyondRole = prefix ? needsRunner(ruleLists.flat()) : undefined;
  if (beyondRole)
    throw fit.cannotEnforce(
      beyondRole.field,
      "a subagent or a mode can only have built-in tools denied whole, by name",
    );
  return { ruleLists, toolsOff };
}
