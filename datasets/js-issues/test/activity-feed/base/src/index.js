import { decode, encode } from "./cursor.js";

const newestFirst = (a, b) => b.at - a.at || b.id - a.id;

/** Entries may be added between one page and the next. */
export function page(entries, size, cursor) {
  const after = cursor && decode(cursor);
  const rest = entries.filter((entry) => !after || entry.at < after.at).sort(newestFirst);
  const items = rest.slice(0, size);
  const last = items.at(-1);
  return { items, next: rest.length > size ? encode({ at: last.at }) : undefined };
}
