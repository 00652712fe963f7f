import { messageOf, TangleError } from "../base/errors.ts";
import type { Stream } from "../channel/stream.ts";

/**
 * Turns a cell into a script whose declarations are global and may await. The guest does it, and not the engine,
 * because a Bun macro runs as it is transpiled.
 */
export async function serveTranspile(loader: "js" | "ts", stream: Stream): Promise<void> {
  const source = await stream.text();
  let script: string;
  try {
    const options = { loader, target: "node", replMode: true, trimUnusedImports: false } as const;
    script = new Bun.Transpiler(options).transformSync(source);
  } catch (thrown) {
    const cause = ((thrown as AggregateError).errors ?? [thrown]).map(messageOf).join("; ");
    throw new TangleError("VALIDATION_ERROR", "The code has a syntax error", { cause });
  }
  await stream.writeAll([Buffer.from(script)]);
}
