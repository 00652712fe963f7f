import type { FileInput, FileReplies } from "../api/files.ts";
import { TangleError } from "../base/errors.ts";
import { call } from "./call.ts";
import type { Client } from "./client.ts";
import { isHosted } from "./hosted/fit.ts";
import { locateRuntime } from "./sandboxes.ts";

type FileAction = "read" | "write" | "edit" | "list" | "search";

/** The `params` of a route that ends with a path. */
export async function locatePath(client: Client, box: string, path: string): Promise<{ id: string; path: string }> {
  if (path === "") throw new TangleError("USAGE", "The path is empty");
  // A URL would lose a bare `.` or `..`.
  return { ...(await locateRuntime(client, box)), path: /^\.\.?$/.test(path) ? `${path}/` : path };
}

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
