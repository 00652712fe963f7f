// What an agent said and did: folded from its events, and shown as the offline pages show it.
import type { TranscriptLine } from "../../api/graph/report.ts";
import type { Part, PromptEvent } from "../../api/prompt.ts";
import type { CommonEvent } from "../../api/run.ts";
import { toolSubject } from "../../api/tool-subject.ts";
import { clip } from "../../base/format.ts";
import { type Markup, markup } from "../text.ts";

export type Line =
  | (TranscriptLine & { subject?: string; isRunning?: boolean })
  | { type: "reasoning"; text: string }
  /** What the engine did around the agent. */
  | { type: "note"; text: string; look?: "passed" | "failed" | "odd" };

function noteOf({ event, data }: PromptEvent | CommonEvent): Omit<Line & { type: "note" }, "type"> | undefined {
  if (event === "progress") return { text: data.message };
  if (event === "warning") return { text: data.message, look: "odd" };
  if (event === "verify.started") return { text: `Checking: ${data.command}` };
  if (event === "verify.retry") return { text: `The failure went back to the agent (${data.retry} of ${data.of})` };
  if (event === "verify.completed")
    return data.passed ? { text: "The check passed", look: "passed" } : { text: "The check failed", look: "failed" };
  if (event === "attempt.ended") return { text: `Attempt ${data.name} ended. ${data.error ?? ""}` };
  if (event === "attempt.chosen") return { text: `This is attempt ${data.name}. ${data.reason ?? ""}` };
  const hasStopped = event === "run.status" && /^(cancelled|interrupted|waiting)$/.test(data.status);
  return hasStopped ? { text: `The run stopped: ${data.status}`, look: "odd" } : undefined;
}

const sizeOf = (line: Line | undefined): number =>
  line?.type === "tool" ? line.input.length + (line.output?.length ?? 0) : (line?.text.length ?? 0);

export class Transcript {
  /** A line that changes is replaced, so one that is the same object need not be drawn again. */
  readonly lines: Line[] = [];
  /** In characters. */
  size = 0;
  private readonly places = new Map<string, number>();

  constructor(private readonly maxToolCharacters: number) {}

  add(update: PromptEvent | CommonEvent): void {
    // A turn that is resumed numbers its parts afresh.
    if (update.event === "execution.started") this.places.clear();
    if (update.event === "message.part.updated") this.addPart(update.data.part, update.data.delta);
    const note = noteOf(update);
    if (note) this.lines.push({ type: "note", ...note });
  }

  private addPart(part: Part, delta: string | undefined): void {
    const place = this.places.get(part.id) ?? this.lines.length;
    const before = this.lines[place];
    let line: Line;
    if (part.type === "tool") {
      const { input, output, error, status } = part.state;
      const known = before?.type === "tool" && input === undefined && before;
      line = {
        ...(known || { input: clip(JSON.stringify(input ?? {}), this.maxToolCharacters), subject: toolSubject(input) }),
        ...{ type: "tool", tool: part.tool, output: clip(output ?? error ?? "", this.maxToolCharacters) },
        failed: status === "error" || status === "failed",
        isRunning: status === "pending" || status === "running",
      };
    } else {
      const soFar = before && before.type !== "tool" ? before.text : "";
      line = { type: part.type, text: delta === undefined ? part.text : soFar + delta };
    }
    this.places.set(part.id, place);
    this.lines[place] = line;
    this.size += sizeOf(line) - sizeOf(before);
  }
}

function lineBlock(line: Line): Markup {
  if (line.type !== "tool") return markup`<p class="said ${line.type !== "text" && "dim"}">${line.text}</p>`;
  return markup`<pre class="${line.failed && "failed"}">▸ ${line.tool} ${line.input}${line.output && `\n${line.output.trimEnd()}`}</pre>`;
}

export const transcriptBlock = (lines: Line[]): Markup =>
  markup`${lines.length > 0 && markup`<h3>Transcript</h3>`}${lines.map(lineBlock)}`;
