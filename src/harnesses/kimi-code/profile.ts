import { RUNNER_TIMEOUT_SECONDS } from "../../channel/hook-policy.ts";
import type { Extras, ProfileSupport, ResolvedProfile, Role, TurnSetup } from "../harness.ts";
import { dollarReference, markdownWith, mcpEntries, runnerCommand, under } from "../profile.ts";

/** A prompt is a template with no escape. A variable that is always empty keeps `$` and `{` apart while it is filled. */
const literal = (text: string): string => text.replaceAll("${", () => `$${dollarReference("role_additional")}{`);

const agentFile = ({ name, description, prompt, toolsOff }: Role): [string, string] => [
  `${name}.md`,
  markdownWith({ name, description, disallowedTools: toolsOff }, literal(prompt)),
];

function systemTemplate({ appended = "", skills }: ResolvedProfile, { systemPrompt }: TurnSetup): string {
  const skillList = Object.keys(skills).length > 0 ? dollarReference("skills_section") : "";
  return `${systemPrompt ? literal(systemPrompt) + skillList : dollarReference("base_prompt")}\n\n${literal(appended)}`;
}

function extras(resolved: ResolvedProfile, turn: TurnSetup): Extras {
  const { appended, effort, maxOutputTokens, toolsOff, hookEvents } = resolved;
  const mcp = mcpEntries(resolved, turn.workspace, {
    local: (command, args) => ({ command, args }),
    // Only a bearer token can come from a variable. Other headers are in the file until the turn ends.
    remote({ url, transport, headers }, toVariable) {
      const isBearer = ([name, value]: [string, string]): boolean =>
        /^authorization$/i.test(name) && value.startsWith("Bearer ");
      const token = Object.entries(headers).find(isBearer)?.[1].slice("Bearer ".length);
      const others = Object.entries(headers).filter((header) => !isBearer(header));
      return { url, transport, headers: Object.fromEntries(others), bearerTokenEnvVar: token && toVariable(token) };
    },
  });
  const settings = {
    tools: { disabled: toolsOff },
    hooks: hookEvents.map((event) => ({ event, command: runnerCommand(event, turn), timeout: RUNNER_TIMEOUT_SECONDS })),
    thinking: effort && (effort === "off" ? { enabled: false } : { enabled: true, effort }),
  };
  return {
    env: { ...mcp.env, ...(maxOutputTokens && { KIMI_MODEL_MAX_COMPLETION_TOKENS: String(maxOutputTokens) }) },
    settings,
    reminder: appended,
    files: under(`${turn.sessionDir}/kimi`, {
      "mcp.json": JSON.stringify({ mcpServers: mcp.servers }),
      "SYSTEM.md": systemTemplate(resolved, turn),
      ...under("skills", resolved.skills),
      ...under("agents", { ...resolved.agentFiles, ...Object.fromEntries(resolved.subagents.map(agentFile)) }),
    }),
  };
}

export const profile: ProfileSupport = {
  features: [
    "model.maxTotalOutputTokens",
    "resources.agents",
    "mcp.*.transport: sse",
    "subagents",
    "subagents.*.tools",
  ],
  efforts: { none: "off", high: "high" },
  tools: {
    bash: ["Bash"],
    read: ["Read", "ReadMediaFile"],
    edit: ["Edit", "Write"],
    write: ["Write"],
    glob: ["Glob"],
    grep: ["Grep"],
    webfetch: ["FetchURL"],
    websearch: ["WebSearch"],
    task: ["Agent", "AgentSwarm"],
    skill: ["Skill"],
  },
  otherTools: ["AskUserQuestion", "TodoList", "CronCreate", "CreateGoal", "EnterPlanMode"],
  owns: ["kimi/config.toml", "kimi/mcp.json", "kimi/SYSTEM.md", "kimi/skills", "kimi/agents"],
  extras,
};
