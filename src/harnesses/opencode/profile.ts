import {
  FEATURES,
  type Files,
  type ProfileSupport,
  type ResolvedProfile,
  type Role,
  type TurnSetup,
} from "../harness.ts";
import { type ModelTraits, PROVIDER_NAME, traitsIn, traitsOf } from "../models.ts";
import { mapValues, mcpEntries, pluginPrelude, profileDir, USUAL_EFFORTS, under } from "../profile.ts";

const PLUGIN = `
export const TangleHooks = async () => {
  await runHooks("SessionStart");
  return {
    "chat.message": (_, { parts }) => runHooks("UserPromptSubmit", { prompt: parts.map(({ text }) => text).join("") }),
    "tool.execute.before": async ({ tool }, { args }) => {
      const objection = await runHooks("PreToolUse", { tool_name: tool, tool_input: args });
      if (objection) throw new Error(objection);
    },
    "tool.execute.after": ({ tool, args }, result) =>
      runHooks("PostToolUse", { tool_name: tool, tool_input: args, tool_response: result?.output }),
    event: ({ event }) => event.type === "session.idle" && (stopping = runHooks("Stop")),
    dispose: () => stopping,
  };
};
let stopping;
`;

/**
 * opencode fetches its plugin package at start-up unless it seems to be installed. Putting npm offline would stop
 * that too, but the agent's shell would inherit the setting.
 */
export const pluginPackageMarkers = (configDir: string): Files => ({
  [`${configDir}/node_modules/.keep`]: "",
  [`${configDir}/package-lock.json`]: JSON.stringify({
    packages: { "": { dependencies: { "@opencode-ai/plugin": "*" } } },
  }),
});

/** opencode replaces `{env:…}` and `{file:…}` in its configuration's text, before it parses that. */
const inertJson = (value: unknown): string => JSON.stringify(value).replace(/\{(?=env:|file:)/g, "\\u007b");

/** One permission, `edit`, stands for all the tools that change files. */
function denials(toolsOff: string[]): object {
  const names = toolsOff.filter((name) => name !== "write" && name !== "apply_patch");
  return Object.fromEntries(names.map((name) => [name, "deny"]));
}

export function modelEntry(
  { contextTokens, outputTokens, reasoning, images }: ModelTraits,
  maxOutputTokens?: number,
): object {
  const modalities = { input: images ? ["text", "image"] : ["text"], output: ["text"] };
  return {
    reasoning,
    attachment: images,
    modalities,
    limit: { context: contextTokens, output: maxOutputTokens ?? outputTokens },
  };
}

function modelSettings(resolved: ResolvedProfile, turn: TurnSetup): object {
  const { effort, maxOutputTokens, smallModel, subagents, modes } = resolved;
  const entry = (model: string): object =>
    modelEntry(model === turn.model ? traitsIn(turn) : traitsOf(model), maxOutputTokens);
  const others = [smallModel ?? [], ...[...subagents, ...modes].map(({ model }) => model ?? [])].flat();
  const isAnthropic = turn.gateway?.api === "messages";
  const options = isAnthropic ? { effort: effort?.replace("minimal", "low") } : { reasoningEffort: effort };
  const main = turn.model && { [turn.model]: { ...entry(turn.model), options } };
  return { ...Object.fromEntries(others.map((model) => [model, entry(model)])), ...main };
}

const extras: ProfileSupport["extras"] = (resolved, turn) => {
  const { appended, smallModel, nativeTools, hookEvents } = resolved;
  const config = `${profileDir(turn)}/opencode`;
  const provider = turn.gateway ? PROVIDER_NAME : (turn.login?.name ?? PROVIDER_NAME);
  const qualified = (model?: string): string | undefined => model && `${provider}/${model}`;
  const agents = (roles: Role[], mode: string): object =>
    Object.fromEntries(
      roles.map(({ name, description, prompt, model, maxSteps, toolsOff }) => [
        name,
        { mode, description, prompt, model: qualified(model), steps: maxSteps, permission: denials(toolsOff) },
      ]),
    );
  const mcp = mcpEntries(resolved, turn.workspace, {
    local: (command, args) => ({ type: "local", command: [command, ...args] }),
    remote: ({ url, headers }, toVariable) => ({
      type: "remote",
      url: url.replaceAll("{", "%7B"),
      oauth: false,
      headers: mapValues(headers, (value) => `{env:${toVariable(inertJson(value).slice(1, -1))}}`),
    }),
  });
  const importsPackage = Object.values(nativeTools).some((source) => source.includes("@opencode-ai/plugin"));
  const hasHooks = hookEvents.length > 0;
  return {
    // `--pure` would leave the hook runner's plugin out.
    args: hasHooks ? ["--no-pure"] : [],
    env: { ...mcp.env, OPENCODE_CONFIG_DIR: config },
    settings: {
      mcp: mcp.servers,
      small_model: qualified(smallModel),
      permission: denials(resolved.toolsOff),
      provider: { [provider]: { models: modelSettings(resolved, turn) } },
    },
    files: under(config, {
      "opencode.json": inertJson({
        instructions: appended ? [`${config}/appended.md`] : [],
        agent: { ...agents(resolved.subagents, "subagent"), ...agents(resolved.modes, "primary") },
      }),
      ...(appended && { "appended.md": appended }),
      ...(hasHooks && { "plugins/hooks.js": pluginPrelude(hookEvents, turn) + PLUGIN }),
      ...(!importsPackage && pluginPackageMarkers(".")),
      ...under("skills", resolved.skills),
      ...under("tools", nativeTools),
      ...under("agents", resolved.agentFiles),
      ...under("commands", resolved.commands),
    }),
  };
};

export const profile: ProfileSupport = {
  features: FEATURES,
  efforts: { minimal: "minimal", ...USUAL_EFFORTS },
  tools: {
    bash: ["bash"],
    read: ["read"],
    edit: ["edit", "write", "apply_patch"],
    write: ["write", "apply_patch"],
    glob: ["glob"],
    grep: ["grep"],
    webfetch: ["webfetch"],
    websearch: ["websearch"],
    task: ["task"],
    skill: ["skill"],
  },
  otherTools: ["todowrite", "question", "lsp"],
  unprefixedMcpTools: true,
  isNativeTool: (name, content) => /\.[jt]s$/.test(name) && !content.startsWith("#!"),
  owns: [],
  extras,
};
