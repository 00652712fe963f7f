import type { ControlFrame, ExitedTerminal, TerminalSize } from "../../api/terminal.ts";
import type { Guest } from "../sandboxes/guest.ts";
import { Job, type JobOptions } from "../sandboxes/job.ts";
import { Screen } from "./screen.ts";

/** A viewer this far behind is skipped, and gets the screen afresh when it has caught up. */
const MAX_VIEWER_BACKLOG_BYTES = 1024 * 1024;
/** Input beyond this, which the sandbox is not taking, is dropped. */
const MAX_INPUT_BACKLOG_BYTES = 8 * 1024 * 1024;
const STILL_MS = 1500;
const TERMINAL_ENV = { TERM: "xterm-256color", COLORTERM: "truecolor" };

export type Viewer = Pick<Bun.ServerWebSocket<unknown>, "send" | "getBufferedAmount" | "close">;

/** One program on a terminal in a sandbox, and everybody who is watching it. */
export class Console {
  readonly screen: Screen;
  private readonly viewers = new Map<Viewer, TerminalSize>();
  private readonly behind = new Set<Viewer>();
  private job?: Job;
  private inputBytes = 0;
  private drewAt = 0;

  constructor(size: TerminalSize) {
    this.screen = new Screen(size, (reply) => this.type(reply));
  }

  get viewerCount(): number {
    return this.viewers.size;
  }

  /** Resolves to the program's exit code once its whole process tree is gone. */
  run(guest: Guest, options: JobOptions, signal: AbortSignal): Promise<number> {
    const env = { ...TERMINAL_ENV, ...options.env };
    this.job = new Job(guest, { ...options, env, stdin: true, terminal: this.screen.size });
    return this.job.wait((bytes) => {
      this.drewAt = Date.now();
      return this.screen.draw(bytes, (text) => this.mirror(text));
    }, signal);
  }

  /** An agent's interface shows a spinner or a clock for as long as its turn lasts, and is then still. */
  async keepsDrawing(): Promise<boolean> {
    const { drewAt } = this;
    await Bun.sleep(Math.max(0, drewAt + STILL_MS - Date.now()));
    if (this.drewAt === drewAt) return false;
    // That may have been the last of a turn that has just ended.
    const again = this.drewAt;
    await Bun.sleep(again + STILL_MS - Date.now());
    return this.drewAt !== again;
  }

  /** Says whether the text was taken. */
  type(text: string): boolean {
    if (!this.job || this.inputBytes > MAX_INPUT_BACKLOG_BYTES) return false;
    const bytes = Buffer.from(text);
    this.inputBytes += bytes.length;
    const release = (): number => (this.inputBytes -= bytes.length);
    this.job.write(bytes).then(release, release);
    return true;
  }

  /** Takes a viewer in, or notes its new size. */
  watch(viewer: Viewer, size: TerminalSize): void {
    const isNew = !this.viewers.has(viewer);
    this.viewers.set(viewer, size);
    this.fit();
    if (isNew) viewer.send(Buffer.from(this.screen.snapshot({ history: true })));
  }

  leave(viewer: Viewer): void {
    this.behind.delete(viewer);
    if (this.viewers.delete(viewer) && this.viewers.size > 0) this.fit();
  }

  drained(viewer: Viewer): void {
    if (viewer.getBufferedAmount() === 0) this.catchUp(viewer);
  }

  close(ending: ExitedTerminal): void {
    for (const viewer of this.viewers.keys()) this.catchUp(viewer);
    this.announce({ type: "exit", ...ending });
    const viewers = [...this.viewers.keys()];
    this.viewers.clear();
    for (const viewer of viewers) viewer.close(1000);
  }

  private catchUp(viewer: Viewer): void {
    if (!this.behind.delete(viewer)) return;
    viewer.send(JSON.stringify(this.sizeFrame()));
    viewer.send(Buffer.from(this.screen.snapshot({ history: false })));
  }

  /** The screen is the largest that every viewer can show. */
  private fit(): void {
    const least = (side: keyof TerminalSize): number => Math.min(...[...this.viewers.values()].map((one) => one[side]));
    this.resize({ cols: least("cols"), rows: least("rows") });
  }

  resize(size: TerminalSize): void {
    if (!Bun.deepEquals(size, this.screen.size)) {
      this.screen.resize(size);
      this.job?.resize(size);
    }
    this.announce(this.sizeFrame());
  }

  private sizeFrame(): ControlFrame {
    return { type: "size", ...this.screen.size, viewers: this.viewers.size };
  }

  private announce(frame: ControlFrame): void {
    for (const viewer of this.viewers.keys()) if (!this.behind.has(viewer)) viewer.send(JSON.stringify(frame));
  }

  private mirror(text: string): void {
    if (text === "") return;
    const bytes = Buffer.from(text);
    for (const viewer of this.viewers.keys()) {
      if (viewer.getBufferedAmount() > MAX_VIEWER_BACKLOG_BYTES) this.behind.add(viewer);
      if (!this.behind.has(viewer)) viewer.send(bytes);
    }
  }
}
