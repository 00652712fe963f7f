import { TangleError } from "../../base/errors.ts";
import type { Configuration, Harness, TurnSetup } from "../harness.ts";
import { asPlainTask, fitsInArgument, headless, withPrompt } from "../launch.ts";
import { loginIn, modelConfiguration } from "../pi/index.ts";
import { reader } from "../pi/reader.ts";

function configure(turn: TurnSetup): Configuration {
  const agentDir = `${turn.sessionDir}/prime`;
  // Written out, because pi's versions differ in how they name a variable there.
  const { args, files } = modelConfiguration(turn, agentDir, turn.gateway?.key ?? "");
  return {
    args: ["--offline", ...args, ...(turn.resume ? ["--resume", turn.resume] : [])],
    env: { PRIME_AGENT_CODING_AGENT_DIR: agentDir, PRIME_AGENT_TELEMETRY: "0" },
    files,
  };
}

function promptArgument(prompt: string): string {
  const task = asPlainTask(prompt);
  if (fitsInArgument(task)) return task;
  throw new TangleError("LIMIT_EXCEEDED", "prime cannot take this prompt", {
    cause: "it takes the prompt as an argument, which holds at most 100,000 bytes and no NUL",
    nextStep: "Put the text in a file in the workspace and name that, or choose another --harness.",
  });
}

export const prime: Harness = {
  id: "prime",
  executable: "prime-agent",
  install: "curl -fsSL https://app.primeintellect.ai/prime-agent/install.sh | sh",
  apis: ["messages", "responses", "chat"],
  hasDefaultModel: false,
  login: { ...loginIn("prime"), variable: "PRIME_AGENT_CODING_AGENT_DIR", usualFolder: ".prime/agent" },
  launch: (turn) => headless(configure(turn), "", ["--mode", "json"], ["--", promptArgument(turn.prompt)]),
  reader,
  // Tried only on a stand-in, not on the real program.
  terminal: { launch: (turn) => withPrompt(configure(turn), turn) },
};
