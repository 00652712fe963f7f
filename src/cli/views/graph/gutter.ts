// The lines that run beside a drawing from one row to others, each in a vertical track.

/** More than this cannot be followed by eye. A wire that gets no track is left out: its row names its targets. */
const MAX_TRACKS = 5;

export interface Wire {
  sources: number[];
  targets: number[];
}

export interface Gutter {
  count: number;
  width: number;
  /** The row's cells, for the side that the tracks were laid on. */
  at(row: number): string;
  touches(row: number): boolean;
}

const GLYPHS = {
  left: { top: "╭", middle: "├", bottom: "╰", head: "▶" },
  right: { top: "╮", middle: "┤", bottom: "╯", head: "◀" },
};

/** Short wires go innermost, so that nested ones do not cross. */
export function layGutter(wires: Iterable<Wire>, rows: number, side: "left" | "right", room: number): Gutter {
  const spans = [...wires].map((wire) => {
    const taps = [...wire.sources, ...wire.targets].sort((a, b) => a - b);
    return { ...wire, taps, top: taps[0] ?? 0, bottom: taps.at(-1) ?? 0 };
  });
  spans.sort((a, b) => a.bottom - a.top - (b.bottom - b.top));
  const glyphs = GLYPHS[side];
  const tracks: string[][] = [];
  const reach = new Map<number, number>();
  const heads = new Set<number>();
  const fits = (track: string[], { top, bottom }: (typeof spans)[number]): boolean => {
    for (let row = top; row <= bottom; row++) if (track[row] !== " ") return false;
    return true;
  };
  for (const span of spans) {
    let index = tracks.findIndex((track) => fits(track, span));
    if (index === -1 && tracks.length < Math.min(room, MAX_TRACKS)) index = tracks.push(Array(rows).fill(" ")) - 1;
    const track = tracks[index]?.fill("│", span.top, span.bottom + 1);
    if (!track) continue;
    for (const row of span.taps) {
      track[row] = row === span.top ? glyphs.top : row === span.bottom ? glyphs.bottom : glyphs.middle;
      reach.set(row, Math.max(index, reach.get(row) ?? 0));
    }
    for (const row of span.targets) heads.add(row);
  }
  return {
    count: tracks.length,
    width: tracks.length === 0 ? 0 : tracks.length * 2 + 1,
    touches: (row) => reach.has(row),
    at(row) {
      if (tracks.length === 0) return "";
      const last = reach.get(row) ?? -1;
      const cells = [heads.has(row) ? glyphs.head : last >= 0 ? "─" : " "];
      for (const [index, track] of tracks.entries()) {
        const [filler, glyph = " "] = [index <= last ? "─" : " ", track[row]];
        // A wire passes behind a track that it crosses, and through one that shares its row.
        const shared =
          glyph === glyphs.top ? "┬" : glyph === glyphs.bottom ? "┴" : glyph === glyphs.middle ? "┼" : glyph;
        cells.push(filler, glyph === " " ? filler : index < last ? shared : glyph);
      }
      return (side === "left" ? cells.reverse() : cells).join("");
    },
  };
}
