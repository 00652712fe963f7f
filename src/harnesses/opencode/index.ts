import { AGENT_PACKAGES } from "../../base/names.ts";
import type { Harness, Launch, TurnSetup } from "../harness.ts";
import { withExtras } from "../launch.ts";
import { configure } from "./configure.ts";
import { login } from "./login.ts";
import { profile } from "./profile.ts";
import { reader } from "./reader.ts";
import { terminal } from "./terminal.ts";

function launch(turn: TurnSetup): Launch {
  const { args, ...rest } = withExtras(configure(turn), turn);
  // A title saves the model call that would make one up.
  const title = turn.resume ? [] : ["--title=tangle"];
  return { ...rest, args: ["run", "--format=json", ...args, ...title], stdin: turn.prompt };
}

export const opencode: Harness = {
  id: "opencode",
  executable: "opencode",
  install: `npm install -g ${AGENT_PACKAGES.opencode}`,
  apis: ["messages", "responses", "chat"],
  hasDefaultModel: false,
  login,
  launch,
  profile,
  reader,
  terminal,
};
