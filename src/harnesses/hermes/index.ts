import type { Harness, Launch, TurnSetup } from "../harness.ts";
import { withExtras } from "../launch.ts";
import { configure } from "./configure.ts";
import { login } from "./login.ts";
import { reader } from "./reader.ts";
import { terminal } from "./terminal.ts";

function launch(turn: TurnSetup): Launch {
  const { args, ...rest } = withExtras(configure(turn), turn);
  return { ...rest, args: ["chat", "--query-file", "-", "--format", "stream-json", ...args], stdin: turn.prompt };
}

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
