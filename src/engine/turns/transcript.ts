import type { Question, ToolState, TurnEvent } from "../../api/prompt.ts";
import { addUsage, type Usage, usageOf } from "../../api/usage.ts";
import type { AgentEvent } from "../../harnesses/harness.ts";

const MAX_ANSWER_CHARACTERS = 4 * 1024 * 1024;
const MAX_TOOL_OUTPUT_CHARACTERS = 32 * 1024;
/** How a profile's rules, and each agent that lacks a tool, answer a call. */
const REFUSAL =
  /^.{0,200}(Denied by the profile: |Blocked by a hook of the profile: |No such tool available|Tool "?\w+"? not found|call unavailable tool|disabled by the active tool policy)/;
/** codex reports such a call only in its log. */
const LOGGED_REFUSAL = /error=unsupported call: (\w+)/g;

const clip = (text: string, limit: number): string =>
  text.length > limit ? `${text.slice(0, limit)}\n[${text.length - limit} more characters]` : text;

/** Follows what an agent says in one turn, and says it again as the API's events. */
export class Transcript {
  /** The agent's own verdict. */
  end?: { error?: string };
  /** Its last message, complete or not. */
  answer = "";
  reportedUsage = usageOf();
  toolCalls = 0;
  /** At least one call was carried out. */
  hasUsedTool = false;
  question?: Question;
  readonly denied = new Set<string>();
  private readonly openTools = new Map<string, { name: string; input: unknown }>();
  private messages = 0;
  private messageOpen = false;
  /** Text before a tool call is commentary, not a conclusion. */
  private spokeLast = false;

  constructor(
    private readonly ids: { sessionID: string; messageID: string },
    private readonly emit: (event: TurnEvent) => void,
    private readonly onUsage?: (soFar: Usage) => void,
    private readonly retry?: number,
  ) {}

  get concluded(): boolean {
    return this.spokeLast && this.answer.trim() !== "";
  }

  get runningTool(): string | undefined {
    return [...this.openTools.values()].at(-1)?.name;
  }

  warn(message: string, code = "AGENT_WARNING"): void {
    this.emit({ event: "warning", data: { code, message: clip(message, 2000) } });
  }

  private report(soFar: Usage): void {
    this.reportedUsage = soFar;
    this.onUsage?.(soFar);
  }

  readLog(stderr: string): void {
    if (!this.hasUsedTool) for (const [, tool = ""] of stderr.matchAll(LOGGED_REFUSAL)) this.denied.add(tool);
  }

  ask(question: Question): void {
    this.question = question;
    this.emit({ event: "interaction", data: { request: question } });
  }

  add(event: Exclude<AgentEvent, { type: "session" | "reply" }>): void {
    if (event.type === "text") this.addText(event.delta);
    else if (event.type === "message-end") this.messageOpen = false;
    else if (event.type === "tool-start") this.startTool(event.id, event.name, event.input);
    else if (event.type === "tool-end") this.endTool(event.id, event.output, event.failed);
    else if (event.type === "usage") this.report(addUsage(this.reportedUsage, event.usage));
    else if (event.type === "warning") this.warn(event.message);
    else if (event.type === "denied") this.denied.add(event.tool);
    else this.finish(event);
  }

  /** An agent may number its parts anew each time that it is started. */
  private partId(id: string): string {
    return this.retry ? `${id}-retry-${this.retry}` : id;
  }

  private addText(delta: string): void {
    if (!this.messageOpen) {
      this.messages++;
      this.messageOpen = true;
      this.answer = "";
    }
    this.spokeLast = true;
    this.answer += delta.slice(0, MAX_ANSWER_CHARACTERS - this.answer.length);
    const part = { ...this.ids, id: this.partId(`text-${this.messages}`), type: "text", text: "" } as const;
    this.emit({ event: "message.part.updated", data: { part, delta } });
  }

  private startTool(id: string, name: string, input: unknown): void {
    this.toolCalls++;
    this.messageOpen = false;
    this.spokeLast = false;
    this.openTools.set(id, { name, input });
    this.emitTool(id, name, { status: "running", input });
  }

  private endTool(id: string, output: string, failed: boolean): void {
    const tool = this.openTools.get(id);
    if (!tool) return;
    this.openTools.delete(id);
    if (REFUSAL.test(output.slice(0, 1000))) this.denied.add(tool.name);
    else if (!failed) this.hasUsedTool = true;
    const status = failed ? "error" : "completed";
    this.emitTool(id, tool.name, { status, input: tool.input, output: clip(output, MAX_TOOL_OUTPUT_CHARACTERS) });
  }

  private emitTool(id: string, tool: string, state: ToolState): void {
    this.emit({
      event: "message.part.updated",
      data: { part: { ...this.ids, id: this.partId(id), type: "tool", tool, state } },
    });
  }

  private finish({ error, answer }: { error?: string; answer?: string }): void {
    this.end = { error };
    if (error || !answer) return;
    if (this.messages === 0) this.addText(answer);
    this.answer = answer.slice(0, MAX_ANSWER_CHARACTERS);
    this.spokeLast = true;
  }
}
