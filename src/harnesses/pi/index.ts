import { AGENT_PACKAGES } from "../../base/names.ts";
import type { Harness, Launch, TurnSetup } from "../harness.ts";
import { withExtras, withoutSlashCommand } from "../launch.ts";
import { configure } from "./configure.ts";
import { login } from "./login.ts";
import { profile } from "./profile.ts";
import { reader } from "./reader.ts";
import { terminal } from "./terminal.ts";

function launch(turn: TurnSetup): Launch {
  const { args, ...rest } = withExtras(configure(turn), turn);
  return { ...rest, args: ["--print", "--mode", "json", ...args], stdin: withoutSlashCommand(turn.prompt) };
}

export const pi: Harness = {
  id: "pi",
  executable: "pi",
  install: `npm install -g ${AGENT_PACKAGES.pi}`,
  apis: ["messages", "responses", "chat"],
  hasDefaultModel: false,
  login,
  launch,
  profile,
  reader,
  terminal,
};
