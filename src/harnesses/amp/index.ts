import { TangleError } from "../../base/errors.ts";
import { type Fields, fieldsOf } from "../../base/fields.ts";
import { reader as claudeReader, usageFrom } from "../claude-code/reader.ts";
import { textOf } from "../fields.ts";
import type { AgentEvent, Configuration, Harness, TurnReader, TurnSetup } from "../harness.ts";
import { asPlainTask, headless } from "../launch.ts";
import type { Grant, LoginMethod } from "../login.ts";

const KEY_VARIABLE = "AMP_API_KEY";

function take(secrets: Fields): Grant | undefined {
  const key = textOf(secrets["apiKey@https://ampcode.com/"]);
  return key ? { env: { [KEY_VARIABLE]: key } } : undefined;
}

/** amp speaks no model API, only to its own service, so the gateway cannot add its key: the key is its login. */
const login: LoginMethod = {
  args: ["login"],
  variable: "XDG_DATA_HOME",
  usualFolder: ".local/share",
  vendors: [
    {
      ...{ provider: "amp", name: "amp", file: "amp/secrets.json", sessionFolder: "amp" },
      ...{ hosts: ["ampcode.com", "*.ampcode.com"], renewable: [], take },
    },
  ],
  token: { variable: KEY_VARIABLE, source: "ampcode.com/settings" },
};

const SETTINGS = { "amp.dangerouslyAllowAll": true, "amp.updates.mode": "disabled" };

function configure({ systemPrompt, login, resume, sessionDir }: TurnSetup): Configuration {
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

/** Its lines are claude-code's, except that usage is counted by the message and a failure's reason is in `error`. */
function reader(): TurnReader {
  const inner = claudeReader();
  return {
    ...inner,
    read(message) {
      const line = fieldsOf(message);
      const events = inner.read({ ...line, result: line.result ?? line.error }).filter(({ type }) => type !== "usage");
      if (line.type !== "assistant") return events;
      const usage: AgentEvent = { type: "usage", usage: usageFrom(fieldsOf(line.message).usage) };
      return [...events, usage];
    },
  };
}

export const amp: Harness = {
  id: "amp",
  executable: "amp",
  install: "curl -fsSL https://ampcode.com/install.sh | bash",
  apis: [],
  hasDefaultModel: true,
  login,
  // An archived thread cannot be continued.
  launch: (turn) => headless(configure(turn), turn.prompt, [], ["-x", "--stream-json", "--no-archive-after-execute"]),
  reader,
  // Tried only on a stand-in, not on the real program.
  terminal: { launch: (turn) => ({ ...configure(turn), paste: asPlainTask(turn.prompt) }) },
};
