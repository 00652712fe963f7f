import type { Configuration, TurnSetup } from "../harness.ts";
import { sdkBaseUrl, traitsOf } from "../models.ts";

export function configure({ systemPrompt, model = "", gateway, login, resume, sessionDir }: TurnSetup): Configuration {
  const hermesHome = `${sessionDir}/hermes`;
  const provider = gateway
    ? {
        provider: "custom",
        base_url: sdkBaseUrl(gateway),
        api_key: gateway.key,
        context_length: traitsOf(model).contextTokens,
      }
    : { provider: login?.name };
  return {
    args: ["--yolo", "-m", model, ...(resume ? ["--resume", resume] : [])],
    env: { HERMES_HOME: hermesHome },
    files: {
      // JSON is YAML too.
      [`${hermesHome}/config.yaml`]: JSON.stringify({ model: { ...provider, default: model } }),
      // Its identity is the only part of the system prompt that can be replaced.
      ...(systemPrompt && { [`${hermesHome}/SOUL.md`]: systemPrompt }),
    },
  };
}
