// A harness for any agent that speaks the Agent Client Protocol, from a few facts about it.
import type { McpServer } from "@agentclientprotocol/sdk";
import type { Configuration, GatewayAccess, Harness, ProfileSupport, ResolvedProfile, TurnSetup } from "../harness.ts";
import { asPlainTask, headless, systemReminder, withExtras } from "../launch.ts";
import { mcpEntries } from "../profile.ts";
import { type AcpTurn, acpReader } from "./client.ts";

/** `folder` is the agent's own, for this session. */
export type AcpSetup = TurnSetup & { folder: string; model: string };

export interface AcpAgent
  extends Pick<Harness, "id" | "install" | "apis">,
    Partial<Pick<Harness, "login" | "personal" | "terminal" | "modelVariable" | "cloudVariables" | "takesImages">>,
    Pick<AcpTurn, "mode" | "notice"> {
  command: [executable: string, ...args: string[]];
  configure(setup: AcpSetup): Partial<Configuration> & Pick<AcpTurn, "options">;
  /** For one that ignores some of the protocol's MCP servers: the file in its folder that lists them, and an entry. */
  serverFile?: { path: string; entry(server: McpServer): object };
  /** Where it reads a system prompt: a variable that names the file, or a file of its folder. */
  system?: { variable: string } | { file: string };
}

/** For an agent that has no login, and so is always on the gateway. */
export const gatewayOf = ({ gateway }: TurnSetup): GatewayAccess => gateway as GatewayAccess;

const pairs = (values: Record<string, string>): { name: string; value: string }[] =>
  Object.entries(values).map(([name, value]) => ({ name, value }));

export const fromPairs = (given: { name: string; value: string }[]): Record<string, string> =>
  Object.fromEntries(given.map(({ name, value }) => [name, value]));

function serversOf(resolved: ResolvedProfile, workspace: string): McpServer[] {
  const { servers, env } = mcpEntries(resolved, workspace, {
    local: (command, args, variable) => ({ command, args, variable }),
    remote: ({ url, transport, headers }) => ({ type: transport, url, headers: pairs(headers) }),
  });
  return Object.entries(servers).map(([name, { variable, ...server }]: [string, { variable?: string }]) => {
    return { name, ...server, ...(variable && { env: [{ name: variable, value: env[variable] }] }) } as McpServer;
  });
}

/** The protocol carries text and MCP servers, and has no place for hooks or rules. */
const profileOf = ({ id, serverFile }: AcpAgent): ProfileSupport => ({
  features: ["mcp.*.transport: sse"],
  takesOnlyTextAndServers: true,
  efforts: {},
  tools: {},
  otherTools: [],
  owns: serverFile ? [`${id}/${serverFile.path}`] : [],
  extras(resolved, { workspace, sessionDir }) {
    const [reminder, servers] = [resolved.appended, serversOf(resolved, workspace)];
    if (!serverFile) return { reminder, mcpServers: servers };
    const mcpServers = Object.fromEntries(servers.map((server) => [server.name, serverFile.entry(server)]));
    const env = Object.assign({}, ...servers.map((server) => "env" in server && fromPairs(server.env)));
    return { reminder, env, files: { [`${sessionDir}/${id}/${serverFile.path}`]: JSON.stringify({ mcpServers }) } };
  },
});

export function configurationOf(agent: AcpAgent, turn: TurnSetup): Configuration & Pick<AcpTurn, "options"> {
  const { systemPrompt, sessionDir, model = "" } = turn;
  const folder = `${sessionDir}/${agent.id}`;
  const { args = [], env, files, options } = agent.configure({ ...turn, folder, model });
  const system = systemPrompt ? agent.system : undefined;
  const path = `${folder}/${system && "file" in system ? system.file : "system-prompt.md"}`;
  const own = {
    args,
    env: { ...env, ...(system && "variable" in system && { [system.variable]: path }) },
    files: { [`${folder}/.keep`]: "", ...files, ...(system && { [path]: systemPrompt as string }) },
  };
  return { ...withExtras(turn, own), options };
}

export function acpHarness(agent: AcpAgent): Harness {
  const { command, configure, system, mode, notice, serverFile, ...facts } = agent;
  const [executable, ...args] = command;
  return {
    ...facts,
    executable,
    hasDefaultModel: false,
    mayAnswerWithError: true,
    // Most say so themselves as they start.
    takesImages: facts.takesImages ?? true,
    profile: profileOf(agent),
    launch: (turn) => ({ ...headless(configurationOf(agent, turn), "", args), keepStdinOpen: true }),
    reader(turn, emit) {
      const { images, workspace, resume, systemPrompt, extras } = turn;
      const texts = [asPlainTask(turn.prompt), ...systemReminder(system ? undefined : systemPrompt, extras?.reminder)];
      const prompt = texts.map((text) => ({ type: "text", text }) as const);
      const { options } = configurationOf(agent, turn);
      const mcpServers = extras?.mcpServers;
      return acpReader({ prompt, images, workspace, resume, mode, notice, options, mcpServers }, emit);
    },
  };
}
