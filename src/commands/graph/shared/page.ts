import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { errnoOf, messageOf } from "../../../base/errors.ts";
import { openInBrowser } from "../../../cli/browser.ts";
import { type Flags, type FlagValues, flag, usageError } from "../../../cli/flags.ts";
import { status } from "../../../cli/progress.ts";
import { resolveUserPath } from "../../../formats/user-file.ts";

export const PAGE_FLAGS = {
  open: flag.boolean("Write one offline page and open it in the browser"),
  output: flag.string("file", "Write the page to this file"),
} as const satisfies Flags;

/** Does what `PAGE_FLAGS` ask, which may be nothing. */
export async function offerPage(
  { open, output }: FlagValues<typeof PAGE_FLAGS>,
  render: () => Promise<string | AsyncIterable<string>>,
): Promise<void> {
  if (!open && output === undefined) return;
  // A folder of its own keeps transcripts from the machine's other users.
  const path =
    output === undefined ? join(await mkdtemp(join(tmpdir(), "tangle-")), "graph.html") : resolveUserPath(output);
  await writeFile(path, await render()).catch((thrown) => {
    throw errnoOf(thrown) ? usageError(`The page cannot be written to ${path}`, { cause: messageOf(thrown) }) : thrown;
  });
  if (!open) status.success(`Wrote ${path}`);
  else if (await openInBrowser(pathToFileURL(path).href)) status.success(`Opened ${path}`);
  else status.info(`No browser opened. The page is ${path}`);
}
