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
    // It sends only whole files.
    const { path, encoding = "utf8", offset = 0, length = Number.POSITIVE_INFINITY } = body as FileInput<"read">;
    const whole = { path, encoding: "base64" } as const;
    const { data } = await call(client, "POST /v1/sandboxes/{id}/runtime/files/read", { params, body: whole });
    const bytes = Buffer.from(data.content, data.encoding === "base64" ? "base64" : "utf8");
    const content = bytes.subarray(offset, offset + length).toString(encoding);
    return { content, encoding, size: bytes.length } as FileReplies[Action];
  }
  const route = `POST /v1/sandboxes/{id}/runtime/files/${action as FileAction}` as const;
  return (await call(client, route, { params, body })).data as FileReplies[Action];
}
