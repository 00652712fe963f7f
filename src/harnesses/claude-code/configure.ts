import type { Configuration, TurnSetup } from "../harness.ts";

/** Sub-agents and side calls ask for Claude models by tier, which another vendor's endpoint does not have. */
function tierOverrides(model: string | undefined): Record<string, string> {
  if (!model || /claude|^(haiku|sonnet|opus)/.test(model)) return {};
  return Object.fromEntries(["HAIKU", "SONNET", "OPUS"].map((tier) => [`ANTHROPIC_DEFAULT_${tier}_MODEL`, model]));
}

function gatewayVariables(gateway: TurnSetup["gateway"]): Record<string, string> {
  if (!gateway) return {};
  const keyVariable = gateway.subscription ? "CLAUDE_CODE_OAUTH_TOKEN" : "ANTHROPIC_API_KEY";
  return { ANTHROPIC_BASE_URL: gateway.url, [keyVariable]: gateway.key };
}

export function configure({ systemPrompt, model, gateway, resume, sessionDir }: TurnSetup): Configuration {
  const systemFile = `${sessionDir}/system-prompt.md`;
  return {
    args: [
      // Otherwise a resumed session keeps the system prompt of its first turn.
      "--system-prompt-snapshot=off",
      ...(model ? [`--model=${model}`] : []),
      ...(resume ? [`--resume=${resume}`] : []),
      ...(systemPrompt ? [`--system-prompt-file=${systemFile}`] : []),
    ],
    env: {
      ...gatewayVariables(gateway),
      CLAUDE_CONFIG_DIR: `${sessionDir}/claude`,
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: "1",
      DISABLE_AUTOUPDATER: "1",
      // Without it, root may not skip permissions.
      IS_SANDBOX: "1",
      ...tierOverrides(model),
    },
    files: systemPrompt ? { [systemFile]: systemPrompt } : {},
  };
}
