import type { Configuration, Harness, HarnessTerminal, Launch, TurnSetup } from "../harness.ts";
import { withPrompt } from "../launch.ts";
import { sdkBaseUrl, traitsOf } from "../models.ts";
import { login } from "./login.ts";
import { reader } from "./reader.ts";

function configure({ systemPrompt, model = "", gateway, login, resume, sessionDir }: TurnSetup): Configuration {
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

function launch(turn: TurnSetup): Launch {
  const { args, ...rest } = configure(turn);
  return { ...rest, args: ["chat", "--query-file", "-", "--format", "stream-json", ...args], stdin: turn.prompt };
}

/** Tried only on a stand-in, not on the real program. */
const terminal: HarnessTerminal = {
  launch: (turn) => {
    const { args, ...rest } = configure(turn);
    return withPrompt({ ...rest, args: ["chat", ...args] }, turn, (text) => ["-q", text.replace(/^-/, " -")]);
  },
};

export const hermes: Harness = {
  id: "hermes",
  executable: "hermes",
  install: "curl -fsSL https://hermes-agent.nousresearch.com/install.sh | bash",
  apis: ["chat"],
  hasDefaultModel: false,
  login,
  launch,
  reader,
  terminal,
};
