import { createReadStream, statSync } from "node:fs";
import { buffer } from "node:stream/consumers";
import { extract, type Header, pack } from "tar-stream";
import { drained } from "../../workspace/tree/unpack.ts";

export type Entry = Partial<Header> & { name: string; content?: string; file?: string };

/** A tar of a few entries, each a folder, some text, or a file of any size. */
export function tarOf(entries: Entry[]): AsyncIterable<Uint8Array> {
  const tar = pack();
  const fill = async (): Promise<void> => {
    for (const { content, file, ...header } of entries) {
      if (!file) {
        await new Promise((resolve) => tar.entry(header, content ?? "", resolve));
        continue;
      }
      const sink = tar.entry({ ...header, size: statSync(file).size });
      for await (const chunk of createReadStream(file, { highWaterMark: 1 << 20 })) {
        if (sink.destroyed) return;
        if (!sink.write(chunk)) await drained(sink);
      }
      await new Promise<void>((resolve) => sink.on("close", resolve).end(undefined));
    }
    tar.finalize();
  };
  fill().catch((thrown: Error) => tar.destroy(thrown));
  return tar as AsyncIterable<Uint8Array>;
}

/** The text of a tar's first entry, if that is a file. */
export async function firstFile(bytes: AsyncIterable<Uint8Array>): Promise<string | undefined> {
  const tar = extract();
  tar.end(await buffer(bytes));
  for await (const entry of tar) {
    return entry.header.type === "file" ? (await buffer(entry as AsyncIterable<Uint8Array>)).toString() : undefined;
  }
  return undefined;
}
