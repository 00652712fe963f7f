// Keeps what an agent writes into the project's settings, as it starts, out of the diff.
import { readFileSync, writeFileSync } from "node:fs";
import { tryRead } from "../base/try-read.ts";

/** A program that rewrites a file may also lay it out anew, and drop its byte order mark. */
const wordsOf = (text: string): string => text.replace(/^\xef\xbb\xbf|[\s,]/g, "");

/** Notes how the files are. The function that it returns puts back those that have gained only their text. */
export function undoLater(added: Record<string, string>): () => void {
  const read = (path: string): string | undefined => tryRead(() => readFileSync(path, "latin1"));
  const pending = Object.entries(added).map(([path, text]) => ({ path, text, before: read(path) }));
  return () => {
    for (const { path, text, before } of pending) {
      const now = read(path);
      if (before === undefined || now === undefined || now === before) continue;
      if (wordsOf(now).replace(wordsOf(text), "") === wordsOf(before))
        tryRead(() => writeFileSync(path, before, "latin1"));
    }
  };
}

export async function* beforeFirst(output: AsyncIterable<Uint8Array>, act: () => void): AsyncGenerator<Uint8Array> {
  let isFirst = true;
  for await (const bytes of output) {
    if (isFirst) act();
    isFirst = false;
    yield bytes;
  }
}
