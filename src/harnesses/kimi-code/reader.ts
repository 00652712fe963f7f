import { acpReader } from "../acp.ts";
import type { TurnReader, TurnSetup } from "../harness.ts";
import { withoutSlashCommand } from "../prompt.ts";

export function reader({ prompt, systemPrompt, workspace, resume }: TurnSetup): TurnReader {
  // A session keeps its first system prompt for good. A later one goes the way of kimi-code's own directives.
  const directive = resume && systemPrompt ? [`<system-reminder>\n${systemPrompt}\n</system-reminder>`] : [];
  return acpReader({ prompt: [withoutSlashCommand(prompt), ...directive], workspace, resume, mode: "auto" });
}
