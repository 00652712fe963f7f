import { TangleError } from "../../base/errors.ts";
import type { Configuration, TurnSetup } from "../harness.ts";

const SETTINGS = { "amp.dangerouslyAllowAll": true, "amp.updates.mode": "disabled" };

export function configure({ systemPrompt, login, resume, sessionDir }: TurnSetup): Configuration {
  if (systemPrompt) {
    throw new TangleError("UNSUPPORTED", "--system-prompt cannot be used with amp", {
      cause: "its service chooses the system prompt",
      nextStep: "Put the text in the prompt, or choose another --harness.",
    });
  }
  const settingsFile = `${sessionDir}/amp/settings.json`;
  return {
    args: [...(resume ? ["threads", "continue", resume] : []), "--settings-file", settingsFile],
    env: { ...login?.env },
    files: { [settingsFile]: JSON.stringify(SETTINGS) },
  };
}
