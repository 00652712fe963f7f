import { FEATURES, type ProfileSupport, type Role } from "../harness.ts";
import { dollarReference, hookTable, mapValues, markdownWith, mcpEntries, profileDir, under } from "../profile.ts";

/** A header is expanded twice. The second time, an unset variable keeps `$` and `{` apart. */
const survivesExpansion = (value: string): string =>
  value.replaceAll("${", () => `$${dollarReference("TANGLE_UNSET:-")}{`);

const agentFile = ({ name, description, prompt, model, maxSteps, toolsOff }: Role): [string, string] => [
  `${name}.md`,
  markdownWith(
    { name, description, model, maxTurns: maxSteps, disallowedTools: toolsOff.join(", ") || undefined },
    prompt,
  ),
];

const extras: ProfileSupport["extras"] = (resolved, turn) => {
  const { appended, effort, smallModel, maxOutputTokens, toolsOff, hookEvents } = resolved;
  const [own, config] = [profileDir(turn), `${turn.sessionDir}/claude`];
  const mcp = mcpEntries(resolved, turn.workspace, {
    local: (command, args) => ({ command, args }),
    remote: ({ url, transport, headers }, toVariable) => ({
      type: transport,
      url: url.replaceAll("${", "$%7B"),
      headers: mapValues(headers, (value) => dollarReference(toVariable(survivesExpansion(value)))),
    }),
  });
  // These outrank the project's own settings, which could otherwise switch the hook runner off.
  const settings = {
    permissions: { deny: toolsOff },
    hooks: hookTable(hookEvents, turn),
    ...(hookEvents.length > 0 && { disableAllHooks: false }),
  };
  return {
    settings,
    args: [
      `--mcp-config=${own}/mcp.json`,
      ...(appended ? [`--append-system-prompt-file=${own}/appended.md`] : []),
      ...(effort ? [`--effort=${effort}`] : []),
    ],
    env: {
      ...mcp.env,
      ...(smallModel && { ANTHROPIC_DEFAULT_HAIKU_MODEL: smallModel }),
      ...(maxOutputTokens && { CLAUDE_CODE_MAX_OUTPUT_TOKENS: String(maxOutputTokens) }),
    },
    files: {
      [`${own}/mcp.json`]: JSON.stringify({ mcpServers: mcp.servers }),
      ...(appended && { [`${own}/appended.md`]: appended }),
      ...under(`${config}/skills`, resolved.skills),
      ...under(`${config}/commands`, resolved.commands),
      ...under(`${config}/agents`, {
        ...resolved.agentFiles,
        ...Object.fromEntries(resolved.subagents.map(agentFile)),
      }),
    },
  };
};

export const profile: ProfileSupport = {
  features: FEATURES.filter((feature) => feature !== "modes"),
  efforts: { low: "low", medium: "medium", high: "high", xhigh: "xhigh", ultracode: "max" },
  tools: {
    bash: ["Bash", "Monitor"],
    read: ["Read"],
    edit: ["Edit", "Write", "NotebookEdit"],
    write: ["Write"],
    glob: ["Glob"],
    grep: ["Grep"],
    webfetch: ["WebFetch"],
    websearch: ["WebSearch"],
    task: ["Agent", "Workflow"],
    skill: ["Skill"],
  },
  otherTools: ["AskUserQuestion", "TodoWrite", "ScheduleWakeup", "CronCreate", "EnterPlanMode", "EnterWorktree"],
  owns: ["claude/skills", "claude/commands", "claude/agents"],
  extras,
};
