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
  const headless = ["--print", "--output-format=stream-json", "--verbose", "--include-partial-messages"];
  return {
    ...rest,
    args: [...headless, "--dangerously-skip-permissions", ...args],
    stdin: withoutSlashCommand(turn.prompt),
  };
}

export const claudeCode: Harness = {
  id: "claude-code",
  executable: "claude",
  install: `npm install -g ${AGENT_PACKAGES["claude-code"]}`,
  apis: ["messages"],
  hasDefaultModel: true,
  login,
  launch,
  profile,
  reader,
  terminal,
};
