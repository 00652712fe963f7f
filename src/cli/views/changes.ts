import type { ChangedFile, Changes } from "../../api/changes.ts";
import { columns, formatCount, plural } from "../format.ts";
import { revealControls, revealPath, sanitise } from "../sanitise.ts";
import type { Style } from "../terminal.ts";

const LETTERS: Record<ChangedFile["status"], string> = { added: "A", modified: "M", deleted: "D", renamed: "R" };
const BAR_WIDTH = 24;

export function diffstat(changes: Changes, { dim, green, red }: Style, maxFiles = Number.POSITIVE_INFINITY): string {
  const shown = changes.files.slice(0, maxFiles);
  const linesOf = (file: ChangedFile): number => (file.additions ?? 0) + (file.deletions ?? 0);
  const scale = BAR_WIDTH / shown.reduce((most, file) => Math.max(most, linesOf(file)), BAR_WIDTH);
  const bar = (mark: string, lines: number | null): string => mark.repeat(Math.ceil((lines ?? 0) * scale));
  const rows = shown.map((file) => [
    dim(LETTERS[file.status] ?? "?"),
    (file.oldPath ? `${revealPath(file.oldPath)} → ` : "") + revealPath(file.path),
    file.additions === null ? dim("binary") : formatCount(linesOf(file)),
    green(bar("+", file.additions)) + red(bar("-", file.deletions)),
  ]);
  const hidden = changes.files.length - shown.length;
  const total = [
    `${plural(changes.files.length, "file")} changed`,
    `${green(`+${formatCount(changes.additions)}`)} ${red(`-${formatCount(changes.deletions)}`)}`,
    changes.commits > 0 && plural(changes.commits, "commit"),
  ];
  return [
    columns(rows, "  "),
    hidden > 0 && dim(`  … and ${formatCount(hidden)} more`),
    `  ${total.filter(Boolean).join(", ")}`,
  ]
    .filter(Boolean)
    .join("\n");
}

/** The work that changes leave out. */
export const noteLines = (notes: readonly string[] | undefined, { yellow }: Style): string =>
  notes?.map((note) => `${yellow("!")} ${sanitise(note)}`).join("\n") ?? "";

/** By git's names for the parts of a patch. */
export type Palette = Record<"meta" | "frag" | "old" | "new", (text: string) => string>;

export const paletteOf = ({ bold, cyan, red, green }: Style): Palette => ({
  meta: bold,
  frag: cyan,
  old: red,
  new: green,
});

/** A patch for a terminal: coloured, with controls spelled out. No line is held whole, however long. */
export async function* colourPatch(patch: AsyncIterable<Uint8Array>, palette: Palette): AsyncGenerator<string> {
  const decoder = new TextDecoder();
  const inHunk: Record<string, Style["red"]> = { "+": palette.new, "-": palette.old, "@": palette.frag };
  let inHeader = true;
  let paint: Style["red"] | undefined;
  for await (const chunk of patch) {
    let text = "";
    for (const piece of decoder.decode(chunk, { stream: true }).match(/[^\n]+|\n/g) ?? []) {
      if (piece === "\n") {
        paint = undefined;
        text += piece;
        continue;
      }
      if (!paint) {
        const first = piece.charAt(0);
        // Inside a hunk every line has a prefix, so a "d" can only begin "diff --git".
        if (first === "d" || first === "@") inHeader = first === "d";
        paint = inHeader ? palette.meta : (inHunk[first] ?? String);
      }
      text += paint(revealControls(piece));
    }
    yield text;
  }
}
