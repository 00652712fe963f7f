const KEYBOARD_OFF = "\x1b[<99u\x1b[>4m";
const MODES_OFF = [1, 5, 6, 9, 45, 66, 1000, 1002, 1003, 1004, 1005, 1006, 1007, 1015, 1016, 2004, 2026];

/** Undoes all that a sandbox's output may have switched on, and leaves the cursor where it is. */
export function resetModes(leaveAlternateScreen: boolean): string {
  // Each screen has its own keyboard mode.
  const leave = leaveAlternateScreen ? `${KEYBOARD_OFF}\x1b[?1049l` : "";
  const modes = MODES_OFF.map((mode) => `\x1b[?${mode}l`).join("");
  const drawing = "\x1b[0m\x1b(B\x0f\x1b]8;;\x1b\\\x1b[4l\x1b[?7h\x1b[?25h\x1b[0 q\x1b>";
  return `${leave}${KEYBOARD_OFF}\x1b7${modes}\x1b[r\x1b8${drawing}`;
}
