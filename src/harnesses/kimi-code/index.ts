import { AGENT_PACKAGES } from "../../base/names.ts";
import { ACP_OPENING } from "../acp.ts";
import type { Harness, Launch, TurnSetup } from "../harness.ts";
import { withExtras } from "../launch.ts";
import { configure } from "./configure.ts";
import { login } from "./login.ts";
import { profile } from "./profile.ts";
import { reader } from "./reader.ts";
import { terminal } from "./terminal.ts";

/** Its print mode takes the prompt only as an argument, which Linux caps at 128 KiB, so it is driven over ACP. */
function launch(turn: TurnSetup): Launch {
  const { args, ...rest } = withExtras(configure(turn), turn);
  return { ...rest, args: [...args, "acp"], stdin: ACP_OPENING, keepStdinOpen: true };
}

export const kimiCode: Harness = {
  id: "kimi-code",
  executable: "kimi",
  install: `npm install -g ${AGENT_PACKAGES["kimi-code"]}`,
  apis: ["messages", "responses", "chat"],
  hasDefaultModel: false,
  login,
  launch,
  profile,
  reader,
  terminal,
};
