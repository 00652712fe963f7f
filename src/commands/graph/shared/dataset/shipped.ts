import { existsSync } from "node:fs";
import { rename } from "node:fs/promises";
import { dirname, join } from "node:path";
import { tangleHome } from "../../../../base/local-engine.ts";
import { withTempFolder } from "../../../../workspace/tree/remove.ts";
import { packedIssues } from "./packed.ts";

export const SHIPPED_DATASET = "js-issues";

/** Unpacks it once for each version, and returns the folder. */
export async function unpackShipped(): Promise<string> {
  const packed = await packedIssues();
  const folder = join(tangleHome(), "datasets", SHIPPED_DATASET, Bun.hash(packed).toString(36));
  if (existsSync(folder)) return folder;
  const files: Record<string, string> = JSON.parse(
    Buffer.from(Bun.gunzipSync(Buffer.from(packed, "base64"))).toString(),
  );
  await withTempFolder(dirname(folder), async (draft) => {
    for (const [path, text] of Object.entries(files)) await Bun.write(join(draft, path), text);
    // Another command may have got there first.
    await rename(draft, folder).catch((thrown) => existsSync(folder) || Promise.reject(thrown));
  });
  return folder;
}
