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
  const headless = ["exec", "--json", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"];
  return {
    ...rest,
    args: [...headless, ...args, ...(turn.resume ? ["resume", turn.resume] : []), "-"],
    stdin: turn.prompt,
  };
}

export const codex: Harness = {
  id: "codex",
  executable: "codex",
  install: `npm install -g ${AGENT_PACKAGES.codex}`,
  apis: ["responses"],
  hasDefaultModel: true,
  login,
  launch,
  profile,
  reader,
  terminal,
};
