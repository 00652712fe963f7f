// Writes docs/demo.svg from a run of the demo: `node scripts/isolated.mjs bun demo/picture.ts`, after a build.
import { join } from "node:path";
import { type IBufferCell, Terminal } from "@xterm/headless";
import { ROOT } from "../scripts/paths.mjs";

const COLUMNS = 100;
const CELL = { width: 8.4, height: 18 };
const MARGIN = 16;
const PALETTE = ["#8b949e", "#ff7b72", "#7ee787", "#e3b341", "#79c0ff", "#d2a8ff", "#76e3ea", "#e6edf3"];
const [FIRST_LINE, AFTER_LAST_LINE] = ["$ tangle agent prompt", "$ git --no-pager diff"];

const screen = new Terminal({ cols: COLUMNS, rows: 50, scrollback: 1000, allowProposedApi: true });
await using terminal = new Bun.Terminal({ cols: COLUMNS, rows: 50, data: (_, bytes) => screen.write(bytes) });
const env = { ...process.env, TERM: "xterm-256color", CI: undefined, NO_COLOR: undefined };
if ((await Bun.spawn(["bun", join(ROOT, "demo/main.ts")], { terminal, env }).exited) !== 0)
  throw new Error("The demo failed");
await new Promise<void>((resolve) => screen.write("", resolve));

function attributesOf(cell: IBufferCell): string {
  const colour = cell.isFgPalette() ? PALETTE[cell.getFgColor() % 8] : PALETTE[cell.isDim() ? 0 : 7];
  return `fill="${colour}"${cell.isBold() ? ' font-weight="bold"' : ""}`;
}

const { active } = screen.buffer;
const all = Array.from({ length: active.length }, (_, row) => active.getLine(row));
const rowOf = (start: string) => all.findIndex((line) => line?.translateToString().startsWith(start));
const rows = all.slice(rowOf(FIRST_LINE), rowOf(AFTER_LAST_LINE)).map((line, row) => {
  const runs: { column: number; attributes: string; text: string }[] = [];
  for (let column = 0; column < (line?.translateToString(true).length ?? 0); column++) {
    const cell = line?.getCell(column) as IBufferCell;
    if (runs.at(-1)?.attributes !== attributesOf(cell)) runs.push({ column, attributes: attributesOf(cell), text: "" });
    runs[runs.length - 1].text += cell.getChars() || " ";
  }
  const spans = runs.map(
    ({ column, attributes, text }) =>
      `<tspan x="${(MARGIN + column * CELL.width).toFixed(1)}" ${attributes}>${Bun.escapeHTML(text)}</tspan>`,
  );
  return `<text y="${MARGIN + (row + 0.75) * CELL.height}" xml:space="preserve">${spans.join("")}</text>`;
});
const [width, height] = [2 * MARGIN + COLUMNS * CELL.width, 2 * MARGIN + rows.length * CELL.height];
await Bun.write(
  join(ROOT, "docs/demo.svg"),
  `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${width} ${height}" font-family="ui-monospace, Menlo, DejaVu Sans Mono, monospace" font-size="14">
<title>claude-code fixes a failing test in a sandbox</title>
<rect width="100%" height="100%" rx="8" fill="#0d1117"/>
${rows.join("\n")}
</svg>
`,
);
