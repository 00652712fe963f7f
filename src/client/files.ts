import type { FileAction, FileInput, FileReplies } from "../api/files.ts";
import type { Client } from "./client.ts";
import { isHosted } from "./hosted/fit.ts";
import { locateRuntime } from "./sandboxes.ts";

/** Reads, writes, edits, lists or searches a sandbox's files. */
export async function actOnFiles<Action extends FileAction>(
  client: Client,
  box: string,
  action: Action,
  body: FileInput<Action>,
): Promise<FileReplies[Action]> {
  const runtime = await locateRuntime(client, box);
  if (action === "read" && (await isHosted(client))) {
    const { readFilePart } = await import("./hosted/fallbacks.ts");
    return (await readFilePart(client, runtime, body as FileInput<"read">)) as FileReplies[Action];
  }
  const path = `${runtime}/files/${action}`;
  return (await client.json<{ data: FileReplies[Action] }>("POST", path, { body })).data;
}
