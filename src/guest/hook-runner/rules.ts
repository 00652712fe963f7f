// Matches a profile's rules against a tool call, and against the commands, files or URLs that it acts on.
import { posix } from "node:path";
import {
  isException,
  matchesWildcard,
  namesOfTool,
  type Policy,
  type Rule,
  rulesFor,
  toolKey,
} from "../../channel/hook-policy.ts";

/** One command, file or URL, in each of the ways that a pattern may spell it. */
type Subject = string[];

const PATCHED_FILE = /^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$/gm;
/** Quoted text, an escape or a redirection, none of which ends a command; or else a separator. */
const SHELL_TOKEN = /'[^']*'|"(?:\\.|[^"\\])*"|\\.|[<>]&|&>|([;&|\n()`])/gs;
const SUBSTITUTION = /\$\(|`/;
const PREAMBLE = /^(?:(?:[A-Za-z_]\w*=\S*|if|then|elif|else|while|until|do|time|[!{])\s+)+/;

function simpleCommands(script: string): string[] {
  const marked = script.replace(SHELL_TOKEN, (token, separator) => {
    if (separator) return "\0";
    const start = token.startsWith('"') ? token.search(SUBSTITUTION) : -1;
    return start < 0 ? token : `\0${simpleCommands(token.slice(start, -1)).join("\0")}\0`;
  });
  return marked
    .split("\0")
    .map((command) => command.trim().replace(/\s+/g, " ").replace(PREAMBLE, ""))
    .filter((command) => !/^(\$|\}|fi|done)?$/.test(command));
}

function fileSubject(path: string, workspace: string): Subject {
  const absolute = posix.resolve(workspace, path.replace(/^@/, "").replace(/^~(?=\/)/, process.env.HOME ?? "~"));
  const relative = posix.relative(workspace, absolute);
  return relative.startsWith("../") ? [absolute] : [absolute, relative, `./${relative}`];
}

/** Empty when the input is of no known shape. */
function subjectsOf(names: string[], input: Record<string, unknown>, workspace: string): Subject[] {
  const texts = (...fields: string[]): string[] =>
    fields.map((field) => input[field]).filter((value) => typeof value === "string");
  if (names.includes("bash")) {
    // With the space, `rm *` also covers a bare `rm`.
    return texts("command", "cmd")
      .flatMap(simpleCommands)
      .map((command) => [command, `${command} `]);
  }
  if (names.includes("webfetch")) return texts("url").map((url) => [url]);
  const patched = texts("command", "patchText").flatMap((patch) => [...patch.matchAll(PATCHED_FILE)]);
  const paths = [
    ...texts("file_path", "filePath", "path", "notebook_path"),
    ...patched.map(([, path = ""]) => path.trim()),
  ];
  return paths.map((path) => fileSubject(path, workspace));
}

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
