import { TangleError } from "../../base/errors.ts";
import type { Harness, Launch, TurnSetup } from "../harness.ts";
import { withExtras } from "../launch.ts";
import { reader } from "../pi/reader.ts";
import { asPlainTask, fitsInArgument } from "../terminal.ts";
import { configure } from "./configure.ts";
import { login } from "./login.ts";
import { terminal } from "./terminal.ts";

function promptArgument(prompt: string): string {
  const task = asPlainTask(prompt);
  if (fitsInArgument(task)) return task;
  throw new TangleError("LIMIT_EXCEEDED", "prime cannot take this prompt", {
    cause: "it takes the prompt as an argument, which holds at most 100,000 bytes and no NUL",
    nextStep: "Put the text in a file in the workspace and name that, or choose another --harness.",
  });
}

function launch(turn: TurnSetup): Launch {
  const { args, ...rest } = withExtras(configure(turn), turn);
  return { ...rest, args: ["--mode", "json", ...args, "--", promptArgument(turn.prompt)], stdin: "" };
}

export const prime: Harness = {
  id: "prime",
  executable: "prime-agent",
  install: "curl -fsSL https://app.primeintellect.ai/prime-agent/install.sh | sh",
  apis: ["messages", "responses", "chat"],
  hasDefaultModel: false,
  login,
  launch,
  reader,
  terminal,
};
