// Text from an agent, a sandbox or a server could otherwise retitle the window, write the clipboard or hide lines.

/** Every control but tab and newline, and the marks that reorder text. */
const CONTROLS = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;
const ESC = "\x1b";

type State = "text" | "escape" | "parameters" | "string";

function advance(state: State, character: string): State {
  if (character === ESC) return "escape";
  if (character === "\x9b") return "parameters";
  if ("\x90\x98\x9d\x9e\x9f".includes(character)) return "string";
  if (state === "escape") {
    if (character === "[") return "parameters";
    if ("]PX^_".includes(character)) return "string";
    return character >= " " && character <= "/" ? "escape" : "text";
  }
  if (state === "parameters") return character >= " " && character <= "?" ? "parameters" : "text";
  // A newline ends a string too, so that an unfinished one cannot swallow the rest of an answer.
  if (state === "string") return "\x07\x9c\n".includes(character) ? "text" : "string";
  return "text";
}

/** Returns a function that removes control sequences from successive pieces of one text, wherever it is split. */
export function createSanitiser(): (piece: string) => string {
  let state: State = "text";
  return (piece) => {
    if (state === "text" && piece.search(CONTROLS) === -1) return piece;
    let kept = "";
    for (const character of piece) {
      const before = state;
      state = advance(state, character);
      if (character === "\n" || (before === "text" && state === "text")) kept += character;
    }
    return kept.replace(CONTROLS, "");
  };
}

export const sanitise = (text: string): string => createSanitiser()(text);

export const oneLine = (text: string): string => sanitise(text).replace(/\s+/g, " ").trim();

/** Spells controls out instead of removing them, for patches and file names, where nothing may be hidden. */
export function revealControls(text: string): string {
  return text.replace(
    CONTROLS,
    (control) => `<U+${control.charCodeAt(0).toString(16).toUpperCase().padStart(4, "0")}>`,
  );
}

export const revealPath = (path: string): string =>
  revealControls(path).replaceAll("\n", "\\n").replaceAll("\t", "\\t");
