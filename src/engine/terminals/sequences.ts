// biome-ignore-all lint/suspicious/noControlCharactersInRegex: control sequences are this file's subject
// Decides what of a sandbox's output may reach a real terminal: what draws, and the modes that we can undo.

const STRING = String.raw`\x1b[\]PX^_][^\x07\x18\x1a\x1b]*`;
/** A string, a CSI sequence, a plain escape, or a control character other than BEL, BS, HT, CR, LF, SO and SI. */
const CONTROL = new RegExp(
  String.raw`${STRING}(?:\x07|\x1b\\)?|\x1b\[[0-?]*[ -/]*[@-~]|\x1b[ -/]*[0-~]|[\0-\x06\x10-\x1f\x7f-\x9f]`,
  "g",
);
const UNFINISHED = new RegExp(String.raw`(?:${STRING}\x1b?|\x1b\[[0-?]*[ -/]*|\x1b[ -/]*)$`);
/** A longer string, such as an image, is cut to its opening while its end is awaited. */
const MAX_HELD = 8192;

const HARMLESS = [
  /^\x1b\[[\d;:]*[@A-MPSTXZ`abdefmrsu]$/,
  /^\x1b\[(4[hl]|\d? q)$/,
  /^\x1b([78=>DEM]|[()][0B])$/,
  // The kitty keyboard protocol and modifyOtherKeys, which tell Shift-Enter from Enter.
  /^\x1b\[([<>=][\d;]*u|>4(;\d)?m)$/,
  /^\x1b\]8;[\w=:.-]*;(https?:\/\/[!-~]*)?(\x07|\x1b\\)$/,
];
const PRIVATE_MODES = /^\x1b\[\?([\d;]+)([hl])$/;
const UNDOABLE_MODES = new Set([1, 6, 7, 9, 25, 45, 66, 1000, 1002, 1003, 1004, 1006, 1007, 1049, 2004, 2026]);
const OLDER_ALTERNATE_SCREENS = new Set([47, 1047]);

/** Cuts a stream of bytes into pieces of text that hold only whole characters and sequences. */
export function createSplitter(): (bytes: Uint8Array) => string {
  const decoder = new TextDecoder();
  let held = "";
  return (bytes) => {
    const text = held + decoder.decode(bytes, { stream: true });
    const cut = UNFINISHED.exec(text)?.index ?? text.length;
    held = text.length - cut > MAX_HELD ? `\x1b_${text.endsWith("\x1b") ? "\x1b" : ""}` : text.slice(cut);
    return text.slice(0, cut);
  };
}

function allowed(sequence: string): string[] {
  const [, modes, action] = PRIVATE_MODES.exec(sequence) ?? [];
  if (!modes) return HARMLESS.some((pattern) => pattern.test(sequence)) ? [sequence] : [];
  return modes
    .split(";")
    .map((mode) => (OLDER_ALTERNATE_SCREENS.has(Number(mode)) ? 1049 : Number(mode)))
    .filter((mode) => UNDOABLE_MODES.has(mode))
    .map((mode) => `\x1b[?${mode}${action}`);
}

/**
 * Drops queries, which the engine answers, and all that reaches beyond the screen: the clipboard, the title, files,
 * the window, the user's own scrollback. `onKept` sees each sequence that stays.
 */
export function forViewers(text: string, onKept: (sequence: string) => void = () => {}): string {
  const kept = text.replace(CONTROL, (sequence) => {
    const sequences = sequence === "\x1b[3J" ? [] : allowed(sequence);
    sequences.forEach(onKept);
    return sequences.join("");
  });
  // A terminal in raw mode still adds a carriage return to a line feed, but not to an index.
  return kept.replace(/(?<!\r)\n/g, "\x1bD");
}

/** The modes that the emulator's snapshot leaves out. The latest sequence of each kind decides. */
const STICKY = [
  /^\x1b\[\?25[hl]/,
  /^\x1b\[\?1006[hl]/,
  /^\x1b\[\?1007[hl]/,
  /^\x1b\[\d? q/,
  /^\x1b\[>4(;\d)?m/,
  /^\x1b\[[<>=][\d;]*u/,
  /^\x1b\[[\d;]*r/,
];

export const stickyKindOf = (sequence: string): number => STICKY.findIndex((pattern) => pattern.test(sequence));
