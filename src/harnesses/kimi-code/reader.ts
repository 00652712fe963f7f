import { acpReader } from "../acp.ts";
import type { TurnReader, TurnSetup } from "../harness.ts";
import { withoutSlashCommand } from "../launch.ts";

/**
 * A session never changes its first system prompt, so a later one is sent the way kimi-code sends its own directives.
 */
export function directives({ systemPrompt, resume, extras }: TurnSetup): string[] {
  const system = [systemPrompt, extras?.reminder].filter(Boolean).join("\n\n");
  return resume && system ? [`<system-reminder>\n${system}\n</system-reminder>`] : [];
}

export function reader(turn: TurnSetup): TurnReader {
  const { prompt, workspace, resume } = turn;
  return acpReader({ prompt: [withoutSlashCommand(prompt), ...directives(turn)], workspace, resume, mode: "auto" });
}
