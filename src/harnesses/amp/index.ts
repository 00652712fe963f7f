import type { Harness, Launch, TurnSetup } from "../harness.ts";
import { withExtras } from "../launch.ts";
import { configure } from "./configure.ts";
import { login } from "./login.ts";
import { reader } from "./reader.ts";
import { terminal } from "./terminal.ts";

function launch(turn: TurnSetup): Launch {
  const { args, ...rest } = withExtras(configure(turn), turn);
  return { ...rest, args: [...args, "-x", "--stream-json"], stdin: turn.prompt };
}

export const amp: Harness = {
  id: "amp",
  executable: "amp",
  install: "curl -fsSL https://ampcode.com/install.sh | bash",
  apis: [],
  hasDefaultModel: true,
  login,
  launch,
  reader,
  terminal,
};
