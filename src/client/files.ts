import type { FileAction, FileInput, FileReplies } from "../contract/files.ts";
import type { Client } from "./client.ts";
import { locateRuntime } from "./sandboxes.ts";

/** Reads, writes, edits, lists or searches a sandbox's files. */
export async function actOnFiles<Action extends FileAction>(
  client: Client,
  box: string,
  action: Action,
  body: FileInput<Action>,
): Promise<FileReplies[Action]> {
  const path = `${await locateRuntime(client, box)}/files/${action}`;
  return (await client.json<{ data: FileReplies[Action] }>("POST", path, { body })).data;
}
