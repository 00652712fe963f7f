import type { FILE_ROUTES, FileAction, FileReplies, FileRequest } from "../../api/files.ts";
import type { Context } from "../../engine/engine.ts";
import { exchange } from "../../engine/sandboxes/exchange.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import type { Handlers } from "../handlers.ts";

const PIECE_LENGTH = 256 * 1024;

/** The request as JSON, without a second whole copy of a file's content. */
function* jsonInPieces({ content = "", ...rest }: Record<string, unknown> & { content?: string }): Generator<string> {
  yield `${JSON.stringify(rest).slice(0, -1)},"content":"`;
  // A character that is cut in two becomes two escapes, which parse as that character again.
  for (let start = 0; start < content.length; start += PIECE_LENGTH)
    yield JSON.stringify(content.slice(start, start + PIECE_LENGTH)).slice(1, -1);
  yield '"}';
}

/** The guest does the work, so a path means what it means in the sandbox and never reaches this machine's files. */
async function askGuest<Action extends FileAction>(
  action: Action,
  { context, params, body }: { context: Context; params: { id: string }; body: FileRequest<Action> },
): Promise<{ success: boolean; data: FileReplies[Action] }> {
  const reply = await context.pool.use(findSandbox(context, params.id), context.caller, (box) =>
    exchange(box, { op: "files", action }, jsonInPieces(body), context.signal),
  );
  return { success: true, data: JSON.parse(reply) };
}

export const fileHandlers: Handlers<typeof FILE_ROUTES> = {
  "GET /v1/sandboxes/{id}/runtime/fs/list/{path}"({ context, params, request }) {
    const path = new URL(request.url).pathname.replace(/^.*?\/runtime\/fs\/list\/?/, "");
    return askGuest("list", { context, params, body: { path: decodeURIComponent(path) || "." } });
  },
  "POST /v1/sandboxes/{id}/runtime/files/read": (checked) => askGuest("read", checked),
  "POST /v1/sandboxes/{id}/runtime/files/write": (checked) => askGuest("write", checked),
  "POST /v1/sandboxes/{id}/runtime/files/edit": (checked) => askGuest("edit", checked),
  "POST /v1/sandboxes/{id}/runtime/files/list": (checked) => askGuest("list", checked),
  "POST /v1/sandboxes/{id}/runtime/files/search": (checked) => askGuest("search", checked),
};
