import type { TranscriptLine } from "../../../api/graph/report.ts";
import type { PromptResult } from "../../../api/prompt.ts";
import type { PromptUpdate } from "../../../api/prompt-fold.ts";
import { clip } from "../../../graph/clip.ts";

const TEXT_LENGTH = 20_000;
const TOOL_LENGTH = 2000;
const MAX_LINES = 200;

/** One turn, short enough to keep in the log. */
export class TurnTranscript {
  private readonly lines: TranscriptLine[];

  constructor(prompt: string) {
    this.lines = [{ type: "prompt", text: prompt }];
  }

  add({ event, data }: PromptUpdate): void {
    const last = this.lines.at(-1);
    if (event === "tool.called") {
      this.lines.push({
        type: "tool",
        tool: data.tool,
        input: clip(JSON.stringify(data.state.input) ?? "", TOOL_LENGTH),
      });
    } else if (event === "text") {
      if (last?.type === "text" && !data.startsPart) last.text += data.text;
      else this.lines.push({ type: "text", text: data.text });
    }
  }

  finish({ toolInvocations }: PromptResult): TranscriptLine[] {
    const calls = toolInvocations.filter(({ status }) => status !== "pending").values();
    const lines = this.lines.map((line): TranscriptLine => {
      if (line.type !== "tool") return { ...line, text: clip(line.text, TEXT_LENGTH) };
      const { output, status } = calls.next().value ?? {};
      return {
        ...line,
        output: output && clip(output, TOOL_LENGTH),
        failed: status === "error" || status === "failed",
      };
    });
    const extra = lines.length - MAX_LINES;
    return extra > 0
      ? lines.toSpliced(MAX_LINES / 2, extra, { type: "text", text: `[${extra} entries left out]` })
      : lines;
  }
}
