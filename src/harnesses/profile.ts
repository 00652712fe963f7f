// What harnesses share in writing a profile as their agent's own files, hooks and MCP entries.

import { shellJoin, shellQuote } from "../base/shell.ts";
import { BLOCKED, type HookEvent, RUNNER_TIMEOUT_SECONDS } from "../channel/hook-policy.ts";
import type { Files, RemoteMcpServer, ResolvedProfile, TurnSetup } from "./harness.ts";

export const profileDir = ({ sessionDir }: Pick<TurnSetup, "sessionDir">): string => `${sessionDir}/profile`;

/** The efforts that most agents have, under the names that a profile gives them. */
export const USUAL_EFFORTS = { low: "low", medium: "medium", high: "high", xhigh: "xhigh" };

export const under = (folder: string, files: Files): Files =>
  Object.fromEntries(Object.entries(files).map(([path, content]) => [`${folder}/${path}`, content]));

/** JSON is YAML, so no value can break out of its field. */
const yamlLines = (fields: object): string =>
  Object.entries(fields)
    .map(([key, value]) => (value === undefined ? "" : `${key}: ${JSON.stringify(value)}\n`))
    .join("");

export const markdownWith = (fields: object, body: string): string => `---\n${yamlLines(fields)}---\n${body}`;

const FRONT_MATTER = /^---[ \t]*\r?\n((?:.*\r?\n)*?)---[ \t]*(?:\r?\n|$)/;

/** Agents skip a skill or an agent file that has no name or no description. */
export function withNameAndDescription(name: string, content: string): string {
  const [head = "", fields = ""] = FRONT_MATTER.exec(content) ?? [];
  const body = content.slice(head.length);
  const description = /[^\s#].{0,199}/.exec(body)?.[0].toWellFormed() ?? name;
  const missing = Object.entries({ name, description }).filter(
    ([key]) => !new RegExp(`^["']?${key}["']?\\s*:`, "m").test(fields),
  );
  return `---\n${yamlLines(Object.fromEntries(missing))}${fields}---\n${body}`;
}

export const runnerPath = (turn: TurnSetup): string => `${profileDir(turn)}/hook-runner`;

/** A hook runner that fails in any way blocks the call. */
export const runnerCommand = (event: HookEvent, turn: TurnSetup): string =>
  shellQuote(runnerPath(turn)) + (event === "PreToolUse" ? ` || exit ${BLOCKED}` : "");

/** The `hooks` setting of claude-code, which codex shares. */
export const hookTable = (events: HookEvent[], turn: TurnSetup): object =>
  Object.fromEntries(
    events.map((event) => [
      event,
      [{ hooks: [{ type: "command", command: runnerCommand(event, turn), timeout: RUNNER_TIMEOUT_SECONDS }] }],
    ]),
  );

/** The start of a plugin. It defines `runHooks(event, fields)`, which resolves to the objection, if there is one. */
export const pluginPrelude = (
  events: HookEvent[],
  turn: TurnSetup,
): string => `import { execFile } from "node:child_process";

const runHooks = (event, fields) => new Promise((resolve) => {
  if (!${JSON.stringify(events)}.includes(event)) return resolve();
  const child = execFile(${JSON.stringify(runnerPath(turn))}, (error, _, stderr) => resolve(error && (stderr || error.message)));
  child.stdin.on("error", () => {});
  child.stdin.end(JSON.stringify({ hook_event_name: event, cwd: ${JSON.stringify(turn.workspace)}, ...fields }));
});
`;

export interface McpDialect {
  /** `variable` must reach the command. */
  local(command: string, args: string[], variable: string): object;
  /** `toVariable` puts a value in the agent's environment and returns the variable's name. */
  remote(server: RemoteMcpServer, toVariable: (value: string) => string): object;
}

export const exportLines = (env: Record<string, string>): string[] =>
  Object.entries(env).map(([name, value]) => `export ${name}=${shellQuote(value)}`);

export const mapValues = <From, To>(map: Record<string, From>, change: (value: From) => To): Record<string, To> =>
  Object.fromEntries(Object.entries(map).map(([key, value]) => [key, change(value)]));

export const dollarReference = (variable: string): string => `\${${variable}}`;

/** Each agent expands its own syntax in an MCP entry. So the entry only names variables, and they hold the text. */
export function mcpEntries(
  { mcp }: ResolvedProfile,
  workspace: string,
  dialect: McpDialect,
): { servers: Record<string, object>; env: Record<string, string> } {
  const env: Record<string, string> = {};
  const toVariable = (value: string): string => {
    const variable = `TANGLE_MCP_${Object.keys(env).length}`;
    env[variable] = value;
    return variable;
  };
  const servers = mapValues(mcp, (server) => {
    if ("url" in server) return dialect.remote(server, toVariable);
    const enter = `cd ${shellQuote(`${workspace}/${server.cwd ?? "."}`)} || exit`;
    const variable = toVariable(
      [enter, ...exportLines(server.env), `exec ${shellJoin([server.command, ...server.args])}`].join("\n"),
    );
    return dialect.local("/bin/sh", ["-c", `eval "$${variable}"`], variable);
  });
  return { servers, env };
}
