import {
  isException,
  matchesWildcard,
  namesOfTool,
  type Policy,
  type Rule,
  rulesFor,
  toolKey,
} from "../../channel/hook-policy.ts";
import { type Subject, subjectsOf } from "./subjects.ts";

export function namesOfCall({ tools, unprefixedServers }: Policy, tool: string): string[] {
  const key = toolKey(tool);
  const servers = unprefixedServers.map(toolKey).filter((server) => key.startsWith(`${server}_`));
  return [...namesOfTool(tools, tool), ...servers.map((server) => `mcp__${server}__${key.slice(server.length + 1)}`)];
}

function denyFor(rules: Rule[], subject: Subject | undefined): Rule | undefined {
  // A call that cannot be read is taken to match every deny.
  const matching = rules.filter(({ pattern, allow }) =>
    subject ? subject.some((form) => matchesWildcard(pattern, form)) : !allow || pattern === "*",
  );
  return matching.find((deny) => !deny.allow && !matching.some((rule) => isException(rule, deny)));
}

/** The rule that forbids this call, if one does. */
export function findDeny(policy: Policy, tool: string, input: Record<string, unknown>): Rule | undefined {
  const names = namesOfCall(policy, tool);
  const subjects = subjectsOf(names, input, policy.workspace);
  return policy.ruleLists
    .map((rules) => rulesFor(rules, names))
    .flatMap((rules) => (subjects.length > 0 ? subjects : [undefined]).map((subject) => denyFor(rules, subject)))
    .find(Boolean);
}
