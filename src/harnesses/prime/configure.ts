import type { Configuration, TurnSetup } from "../harness.ts";
import { modelConfiguration } from "../pi/configure.ts";

export function configure(turn: TurnSetup): Configuration {
  const agentDir = `${turn.sessionDir}/prime`;
  // Written out, because pi's versions differ in how they name a variable there.
  const { args, files } = modelConfiguration(turn, agentDir, turn.gateway?.key ?? "");
  return {
    args: ["--offline", ...args, ...(turn.resume ? ["--resume", turn.resume] : [])],
    env: { PRIME_AGENT_CODING_AGENT_DIR: agentDir, PRIME_AGENT_TELEMETRY: "0" },
    files,
  };
}
