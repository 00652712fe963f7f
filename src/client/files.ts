import type { FileAction, FileInput, FileReplies } from "../api/files.ts";
import { call } from "./call.ts";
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
  const params = await locateRuntime(client, box);
  if (action === "read" && (await isHosted(client))) {
    const { readFilePart } = await import("./hosted/fallbacks.ts");
    return (await readFilePart(client, params, body as FileInput<"read">)) as FileReplies[Action];
  }
  const route = `POST /v1/sandboxes/{id}/runtime/files/${action as FileAction}` as const;
  return (await call(client, route, { params, body })).data as FileReplies[Action];
}
