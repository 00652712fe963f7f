import { lines } from "./lines.js";

/** `chunks` is any iterable of Buffers, such as a file's stream. */
export async function readRecords(chunks) {
  const records = [];
  for await (const line of lines(chunks)) if (line.trim()) records.push(JSON.parse(line));
  return records;
}
