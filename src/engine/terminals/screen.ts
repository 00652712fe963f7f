import { SerializeAddon } from "@xterm/addon-serialize";
import { Unicode11Addon } from "@xterm/addon-unicode11";
import { Terminal } from "@xterm/headless";
import type { TerminalSize } from "../../api/terminal.ts";
import { resetModes } from "../../base/terminal-modes.ts";
import { createSplitter, forViewers, stickyKindOf } from "./sequences.ts";

const SCROLLBACK_LINES = 2000;
/** A repeat count this large would keep the emulator, and so the whole engine, busy. */
// biome-ignore lint/suspicious/noControlCharactersInRegex: it matches a control sequence
const HUGE_COUNT = /(\x1b\[)\d{5,}(?=[\d;:]*[@-~])/g;

/** The terminal that a program in a sandbox really talks to. Viewers only mirror it. */
export class Screen {
  private readonly emulator: Terminal;
  private readonly serializer = new SerializeAddon();
  private readonly split = createSplitter();
  private readonly sticky = new Map<number, string>();

  /** `answer` takes the replies to the program's queries. */
  constructor(size: TerminalSize, answer: (reply: string) => void) {
    this.emulator = new Terminal({ ...size, scrollback: SCROLLBACK_LINES, allowProposedApi: true, logLevel: "off" });
    this.emulator.loadAddon(this.serializer);
    this.emulator.loadAddon(new Unicode11Addon());
    this.emulator.unicode.activeVersion = "11";
    this.emulator.onData(answer);
  }

  get size(): TerminalSize {
    return { cols: this.emulator.cols, rows: this.emulator.rows };
  }

  get takesPastes(): boolean {
    return this.emulator.modes.bracketedPasteMode;
  }

  /** Draws the output and gives it to `mirror` in the same tick, so that a new viewer neither misses nor repeats it. */
  draw(bytes: Uint8Array, mirror: (text: string) => void): Promise<void> {
    const text = this.split(bytes).replace(HUGE_COUNT, "$19999");
    return new Promise((resolve) =>
      this.emulator.write(text, () => {
        mirror(forViewers(text, (sequence) => this.remember(sequence)));
        resolve();
      }),
    );
  }

  resize({ cols, rows }: TerminalSize): void {
    this.emulator.resize(cols, rows);
    this.sticky.delete(stickyKindOf("\x1b[r"));
  }

  /** Output that brings a terminal in any state to this one. */
  snapshot({ history }: { history: boolean }): string {
    const content = forViewers(this.serializer.serialize({ scrollback: history ? SCROLLBACK_LINES : 0 }));
    const { cursorX, cursorY } = this.emulator.buffer.active;
    const cursor = `\x1b[${cursorY + 1};${cursorX + 1}H`;
    return `${resetModes(true)}\x1b[H\x1b[J${content}${[...this.sticky.values()].join("")}${cursor}`;
  }

  /** What is visible, as plain text. */
  text(): string {
    const { active } = this.emulator.buffer;
    const lines = Array.from({ length: this.emulator.rows }, (_, row) => active.getLine(active.baseY + row));
    const pieces = lines.map((line) => `${line?.isWrapped ? "" : "\n"}${line?.translateToString(true) ?? ""}`);
    return pieces.join("").trim();
  }

  private remember(sequence: string): void {
    const kind = stickyKindOf(sequence);
    if (kind >= 0) this.sticky.set(kind, sequence);
  }
}
