import { acpReader } from "../acp.ts";
import type { TurnReader, TurnSetup } from "../harness.ts";
import { withoutSlashCommand } from "../prompt.ts";

export function reader({ prompt, systemPrompt, workspace, resume, extras }: TurnSetup): TurnReader {
  // A session keeps its first system prompt for good. A later one goes the way of kimi-code's own directives.
  const system = [systemPrompt, extras?.reminder].filter(Boolean).join("\n\n");
  const directive = resume && system ? [`<system-reminder>\n${system}\n</system-reminder>`] : [];
  return acpReader({ prompt: [withoutSlashCommand(prompt), ...directive], workspace, resume, mode: "auto" });
}
