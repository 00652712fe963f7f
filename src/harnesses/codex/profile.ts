import type { Extras, ProfileSupport, ResolvedProfile, TurnSetup } from "../harness.ts";
import { toml } from "../launch.ts";
import { hookTable, mapValues, mcpEntries, profileDir, USUAL_EFFORTS, under } from "../profile.ts";

/** codex gives a server only the variables that it is told to, and these are the sandbox's way out. */
const PROXY_NAMES = ["HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY"];
const PROXY_VARIABLES = [...PROXY_NAMES, ...PROXY_NAMES.map((name) => name.toLowerCase()), "NODE_USE_ENV_PROXY"];

function extras(resolved: ResolvedProfile, turn: TurnSetup): Extras {
  const { appended, effort, subagents, toolsOff, hookEvents } = resolved;
  const roleFile = (name: string): string => `${profileDir(turn)}/agents/${name}.toml`;
  // It waits only for a required server, and would begin the turn without the tools of any other.
  const mcp = mcpEntries(resolved, turn.workspace, {
    local: (command, args, variable) => ({ command, args, env_vars: [variable, ...PROXY_VARIABLES], required: true }),
    remote: ({ url, headers }, toVariable) => ({
      url,
      env_http_headers: mapValues(headers, toVariable),
      required: true,
    }),
  });
  const hasHooks = hookEvents.length > 0;
  return {
    // As a flag, it outranks the project's own settings.
    args: hasHooks ? ["--enable=hooks", "--dangerously-bypass-hook-trust"] : [],
    env: mcp.env,
    settings: {
      developer_instructions: appended,
      model_reasoning_effort: effort,
      mcp_servers: mcp.servers,
      // A snapshot would write the environment, and so the secrets, to disk.
      features: { shell_snapshot: false, shell_tool: toolsOff.includes("exec_command") ? false : undefined },
      ...(hasHooks && { hooks: hookTable(hookEvents, turn) }),
      ...(toolsOff.includes("web_search") && { web_search: "disabled" }),
      agents: Object.fromEntries(
        subagents.map(({ name, description }) => [name, { description, config_file: roleFile(name) }]),
      ),
    },
    files: {
      ...under(`${turn.sessionDir}/codex/skills`, resolved.skills),
      ...Object.fromEntries(
        subagents.map(({ name, prompt, model }) => [roleFile(name), toml({ developer_instructions: prompt, model })]),
      ),
    },
  };
}

export const profile: ProfileSupport = {
  features: ["subagents", "subagents.*.model"],
  efforts: { none: "none", minimal: "minimal", ...USUAL_EFFORTS, ultracode: "ultra" },
  // It reads and searches files, skills among them, through its shell. Hooks know that as Bash.
  tools: {
    bash: ["Bash", "exec_command"],
    edit: ["apply_patch"],
    write: ["apply_patch"],
    webfetch: ["web_search"],
    websearch: ["web_search"],
    task: ["spawn_agent"],
  },
  otherTools: ["view_image"],
  hostedTools: ["web_search"],
  owns: ["codex/skills"],
  extras,
};
