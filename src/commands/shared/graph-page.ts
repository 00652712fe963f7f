import { mkdtemp, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Flags, FlagValues } from "../../cli/flags.ts";
import { usageError } from "../../cli/parse-flags.ts";
import { status } from "../../cli/progress.ts";
import { errnoOf, messageOf } from "../../contract/errors.ts";
import { resolveUserPath } from "../../contract/user-file.ts";

/** An opener that has not failed by now is taken to be the browser itself. */
const OPENER_GRACE_MS = 1500;

export const PAGE_FLAGS = {
  open: { type: "boolean", description: "Write one offline page and open it in the browser" },
  output: { type: "string", value: "file", description: "Write the page to this file" },
} as const satisfies Flags;

function opener(): string | undefined {
  const { BROWSER, DISPLAY, WAYLAND_DISPLAY } = process.env;
  if (BROWSER) return BROWSER;
  if (process.platform === "darwin") return "open";
  // With no desktop, xdg-open would start a text browser that has no terminal.
  return DISPLAY || WAYLAND_DISPLAY ? "xdg-open" : undefined;
}

async function openInBrowser(path: string): Promise<boolean> {
  const program = Bun.which(opener() ?? "");
  if (!program) return false;
  const child = Bun.spawn([program, pathToFileURL(path).href], {
    stdio: ["ignore", "ignore", "ignore"],
    detached: true,
  });
  child.unref();
  return (await Promise.race([child.exited, Bun.sleep(OPENER_GRACE_MS).then(() => 0)])) === 0;
}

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
  else if (await openInBrowser(path).catch(() => false)) status.success(`Opened ${path}`);
  else status.info(`No browser opened. The page is ${path}`);
}
