// The build replaces this module with what it returns.
import { join } from "node:path";
import { walkTree } from "../../../../workspace/tree/walk.ts";

/** The texts of `js-issues` by path. Compressed, because a sandbox can search the binary that is its guest. */
export async function packedIssues(): Promise<string> {
  const root = join(import.meta.dir, "../../../../../datasets/js-issues");
  const files: Record<string, string> = {};
  for await (const { path, stats } of walkTree(root))
    if (stats.isFile()) files[path] = await Bun.file(join(root, path)).text();
  return Buffer.from(Bun.gzipSync(JSON.stringify(files))).toString("base64");
}
