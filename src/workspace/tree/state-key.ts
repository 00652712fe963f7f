import { encodeName } from "./paths.ts";
import type { TreeEntry } from "./walk.ts";

/** Changes whenever the facts or one of the files do. No file is read. */
export function stateKey(facts: unknown, files: readonly TreeEntry[] = []): string {
  const hasher = new Bun.CryptoHasher("sha256").update(JSON.stringify(facts));
  hasher.update(encodeName(files.map(({ path }) => path).join("\0")));
  const numbers = new Float64Array(files.length * 5);
  for (const [at, { stats }] of files.entries()) {
    numbers.set([stats.mode, stats.size, stats.mtimeMs, stats.ctimeMs, stats.ino], at * 5);
  }
  return hasher.update(numbers).digest("hex").slice(0, 20);
}
