// CSV as spreadsheets save it: any usual separator, headings in any case and order, and titles or empty rows about.
import { parse } from "csv-parse/sync";
import { messageOf, TangleError } from "../base/errors.ts";

const SEPARATORS = [",", ";", "\t", "|"];
const MAX_LINES_BEFORE_HEADINGS = 20;

export interface TableShape<Column extends string> {
  /** Each column's headings, in lower case with only letters and digits. */
  columns: Record<Column, string[]>;
  required: NoInfer<Column>[];
  /** White space at the end of a cell matters, as in a patch. */
  keepsEnds?: boolean;
  warn(message: string): void;
}

export interface Row<Column extends string> {
  line: number;
  /** Empty cells are left out. */
  cells: Partial<Record<Column, string>>;
}

const plain = (heading: string): string => heading.toLowerCase().replace(/[^\p{L}\p{N}]/gu, "");

export function readTable<Column extends string>(text: string, path: string, shape: TableShape<Column>): Row<Column>[] {
  const fail = (cause: string): never => {
    throw new TangleError("FILE_INVALID", `${path} cannot be read as a table`, { cause });
  };
  const columnOf = (heading: string): Column | undefined =>
    (Object.keys(shape.columns) as Column[]).find((column) => shape.columns[column].includes(plain(heading)));
  const fits = (line: string, separator: string): boolean =>
    shape.required.every((column) => line.split(separator).map(columnOf).includes(column));
  const top = text.split("\n", MAX_LINES_BEFORE_HEADINGS);
  const skipped = top.findIndex((line) => SEPARATORS.some((separator) => fits(line, separator)));
  const delimiter = SEPARATORS.find((separator) => fits(top[skipped] ?? "", separator));
  if (!delimiter) return fail(`none of its first lines has the headings ${shape.required.join(" and ")}`);

  // The lines above the headings become empty, so that line numbers stay true.
  const table =
    "\n".repeat(skipped) + text.slice(top.slice(0, skipped).reduce((size, line) => size + line.length + 1, 0));
  let records: { record: string[]; info: { lines: number } }[] = [];
  try {
    const lenient = { relax_column_count: true, relax_quotes: true, skip_records_with_empty_values: true, ltrim: true };
    records = parse(table, { ...lenient, delimiter, info: true, skip_empty_lines: true }) as unknown as typeof records;
  } catch (thrown) {
    fail(messageOf(thrown));
  }
  const [{ record: headings = [] } = {}, ...rows] = records;
  const columns = headings.map(columnOf);
  const twice = columns.find((column, index) => column && columns.indexOf(column) !== index);
  if (twice) fail(`line ${skipped + 1} has two ${twice} columns`);
  const unused = headings.filter((heading, index) => plain(heading) && !columns[index]);
  if (unused.length > 0) shape.warn(`${path}: these columns are not used: ${unused.join(", ")}`);

  return rows.map(({ record, info }) => {
    const line = info.lines - record.join("").split("\n").length + 1;
    if (record.slice(headings.length).some((cell) => cell.trim())) {
      fail(`line ${line} has more cells than there are headings; put quotes around text that holds "${delimiter}"`);
    }
    const filled = record.flatMap((cell, index) =>
      columns[index] && cell.trim() ? [[columns[index], shape.keepsEnds ? cell : cell.trim()]] : [],
    );
    return { line, cells: Object.fromEntries(filled) };
  });
}
