import type { FileAction, FileReplies, FileRequest } from "../../api/files.ts";
import { TangleError } from "../../base/errors.ts";
import { tryRead } from "../../base/try-read.ts";
import type { Context } from "../../engine/engine.ts";
import { exchange } from "../../engine/sandboxes/exchange.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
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
  { context, sandbox, body }: { context: Context; sandbox: SandboxRecord; body: FileRequest<Action> },
): Promise<{ success: boolean; data: FileReplies[Action] }> {
  const reply = await context.pool.use(sandbox, context.caller, (box) =>
    exchange(box, { op: "files", action }, jsonInPieces(body), context.signal),
  );
  return { success: true, data: JSON.parse(reply) };
}

export const fileHandlers: Handlers<"Files"> = {
  "GET /v1/sandboxes/{id}/runtime/fs/list/{path}"({ context, sandbox, request }) {
    const encoded = new URL(request.url).pathname.replace(/^.*?\/runtime\/fs\/list\/?/, "");
    const path = tryRead(() => decodeURIComponent(encoded) || ".");
    if (!path) throw new TangleError("VALIDATION_ERROR", "The path is not valid", { cause: "write a % in it as %25" });
    return askGuest("list", { context, sandbox, body: { path } });
  },
  "POST /v1/sandboxes/{id}/runtime/files/read": (checked) => askGuest("read", checked),
  "POST /v1/sandboxes/{id}/runtime/files/write": (checked) => askGuest("write", checked),
  "POST /v1/sandboxes/{id}/runtime/files/edit": (checked) => askGuest("edit", checked),
  "POST /v1/sandboxes/{id}/runtime/files/list": (checked) => askGuest("list", checked),
  "POST /v1/sandboxes/{id}/runtime/files/search": (checked) => askGuest("search", checked),
};
