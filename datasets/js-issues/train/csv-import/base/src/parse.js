function parseLine(line) {
  const cells = [""];
  let quoted = false;
  for (let at = 0; at < line.length; at++) {
    const char = line[at];
    if (char === '"' && quoted && line[at + 1] === '"') cells[cells.length - 1] += line[at++];
    else if (char === '"') quoted = !quoted;
    else if (char === "," && !quoted) cells.push("");
    else cells[cells.length - 1] += char;
  }
  return cells;
}

/** Rows of cells. Blank lines between rows are skipped. */
export function parseRows(text) {
  return text.split(/\r?\n/).filter(Boolean).map(parseLine);
}
