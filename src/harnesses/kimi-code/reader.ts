import { acpReader } from "../acp.ts";
import type { TurnReader, TurnSetup } from "../harness.ts";
import { withoutSlashCommand } from "../launch.ts";

/** A session keeps its first system prompt for good. A later one goes the way of kimi-code's own directives. */
export function directives({ systemPrompt, resume, extras }: TurnSetup): string[] {
  const system = [systemPrompt, extras?.reminder].filter(Boolean).join("\n\n");
  return resume && system ? [`<system-reminder>\n${system}\n</system-reminder>`] : [];
}

export function reader(turn: TurnSetup): TurnReader {
  const { prompt, workspace, resume } = turn;
  return acpReader({ prompt: [withoutSlashCommand(prompt), ...directives(turn)], workspace, resume, mode: "auto" });
}
