import type { Extras, ProfileSupport, ResolvedProfile, TurnSetup } from "../harness.ts";
import { dollarReference, mapValues, mcpEntries, pluginPrelude, profileDir, USUAL_EFFORTS, under } from "../profile.ts";

const EXTENSION = `
export default function (pi) {
  const notify = (event, fields) => runHooks(event, fields).then(() => {});
  pi.on("session_start", () => notify("SessionStart"));
  pi.on("before_agent_start", ({ prompt }) => notify("UserPromptSubmit", { prompt }));
  pi.on("tool_call", async ({ toolName, input }) => {
    const reason = await runHooks("PreToolUse", { tool_name: toolName, tool_input: input });
    if (reason) return { block: true, reason };
  });
  pi.on("tool_result", ({ toolName, input, content }) =>
    notify("PostToolUse", { tool_name: toolName, tool_input: input, tool_response: content }));
  pi.on("agent_end", () => notify("Stop"));
}
`;

function extras(resolved: ResolvedProfile, turn: TurnSetup): Extras {
  const { appended, effort, maxOutputTokens, toolsOff, hookEvents } = resolved;
  const [own, agentDir] = [profileDir(turn), `${turn.sessionDir}/pi`];
  // Otherwise their tools hide behind a scripting tool.
  const exposure = "direct";
  const mcp = mcpEntries(resolved, turn.workspace, {
    local: (command, args) => ({ command, args, exposure }),
    remote: ({ url, headers }, toVariable) => ({
      url,
      headers: mapValues(headers, (value) => dollarReference(toVariable(value))),
      exposure,
    }),
  });
  const hasHooks = hookEvents.length > 0;
  return {
    args: [
      ...(appended ? ["--append-system-prompt", `${own}/appended.md`] : []),
      ...(effort ? ["--thinking", effort] : []),
      ...(toolsOff.length > 0 ? ["--exclude-tools", toolsOff.join(",")] : []),
      ...(hasHooks ? ["--extension", `${own}/hooks.js`] : []),
    ],
    env: mcp.env,
    // These go into the model's entry.
    settings: {
      ...(effort && effort !== "off" && { reasoning: true, thinkingLevelMap: { xhigh: "xhigh" } }),
      ...(maxOutputTokens && { maxTokens: maxOutputTokens }),
    },
    files: {
      [`${agentDir}/mcp.json`]: JSON.stringify({ mcpServers: mcp.servers }),
      ...(appended && { [`${own}/appended.md`]: appended }),
      ...(hasHooks && { [`${own}/hooks.js`]: pluginPrelude(hookEvents, turn) + EXTENSION }),
      ...under(`${agentDir}/skills`, resolved.skills),
      ...under(`${agentDir}/prompts`, resolved.commands),
    },
  };
}

export const profile: ProfileSupport = {
  features: ["model.maxTotalOutputTokens", "resources.commands"],
  efforts: { none: "off", minimal: "minimal", ...USUAL_EFFORTS, ultracode: "xhigh" },
  tools: {
    bash: ["bash"],
    read: ["read"],
    edit: ["edit", "write"],
    write: ["write"],
    glob: ["find", "ls"],
    grep: ["grep"],
    webfetch: [],
    websearch: [],
    task: [],
  },
  otherTools: [],
  owns: ["pi/mcp.json", "pi/skills", "pi/prompts"],
  extras,
};
