import { type FileAction, type FileReplies, type FileRequest, MAX_PART_BYTES } from "../../api/files.ts";
import { TangleError } from "../../base/errors.ts";
import { tryRead } from "../../base/try-read.ts";
import type { Context } from "../../engine/engine.ts";
import { exchange } from "../../engine/sandboxes/exchange.ts";
import { abandonUpload, addPart, beginUpload, commitUpload, download } from "../../engine/sandboxes/transfers.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import type { Handlers } from "../handlers.ts";
import { succeed } from "../http.ts";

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
  return succeed(JSON.parse(reply));
}

/** The rest of the URL's path after `fs/` and the route's `verb`. */
function pathIn({ request }: { request: { url: string } }, verb = ""): string {
  const encoded = new URL(request.url).pathname.replace(new RegExp(`^.*?/runtime/fs/?${verb}/?`), "");
  const path = tryRead(() => decodeURIComponent(encoded) || ".");
  if (path && !path.includes("\0")) return path;
  throw new TangleError("VALIDATION_ERROR", "The path is not valid", { cause: "write a % in it as %25" });
}

export const fileHandlers: Handlers<"Files"> = {
  async "POST /v1/sandboxes/{id}/runtime/fs/upload-session"({ context, sandbox, body }) {
    const uploadId = await beginUpload(context, sandbox, body);
    return succeed({ uploadId, maxPartBytes: MAX_PART_BYTES });
  },
  async "PUT /v1/sandboxes/{id}/runtime/fs/upload-session/{uploadId}/parts/{n}"({ sandbox, params, body }) {
    await addPart(sandbox, params.uploadId, Number(params.n), body);
    return { success: true };
  },
  async "POST /v1/sandboxes/{id}/runtime/fs/upload-session/{uploadId}/commit"({ sandbox, params, body }) {
    return succeed(await commitUpload(sandbox, params.uploadId, body));
  },
  "DELETE /v1/sandboxes/{id}/runtime/fs/upload-session/{uploadId}"({ sandbox, params }) {
    abandonUpload(sandbox, params.uploadId);
    return { success: true };
  },
  "GET /v1/sandboxes/{id}/runtime/fs/download/{path}": (checked) =>
    download(checked.context, checked.sandbox, { path: pathIn(checked, "download"), ...checked.query }),
  "GET /v1/sandboxes/{id}/runtime/fs/list/{path}": (checked) =>
    askGuest("list", { ...checked, body: { path: pathIn(checked, "list") } }),
  "GET /v1/sandboxes/{id}/runtime/fs/stat/{path}": (checked) =>
    askGuest("stat", { ...checked, body: { path: pathIn(checked, "stat") } }),
  "GET /v1/sandboxes/{id}/runtime/fs/exists/{path}": (checked) =>
    askGuest("exists", { ...checked, body: { path: pathIn(checked, "exists") } }),
  "POST /v1/sandboxes/{id}/runtime/fs/mkdir/{path}": (checked) =>
    askGuest("mkdir", { ...checked, body: { path: pathIn(checked, "mkdir"), ...checked.query } }),
  "DELETE /v1/sandboxes/{id}/runtime/fs/{path}": (checked) =>
    askGuest("remove", { ...checked, body: { path: pathIn(checked), ...checked.query } }),
  "POST /v1/sandboxes/{id}/runtime/search": async (checked) => (await askGuest("search", checked)).data,
  "POST /v1/sandboxes/{id}/runtime/files/read": (checked) => askGuest("read", checked),
  "POST /v1/sandboxes/{id}/runtime/files/write": (checked) => askGuest("write", checked),
  "POST /v1/sandboxes/{id}/runtime/files/edit": (checked) => askGuest("edit", checked),
  "POST /v1/sandboxes/{id}/runtime/files/list": (checked) => askGuest("list", checked),
  "POST /v1/sandboxes/{id}/runtime/files/search": (checked) => askGuest("search", checked),
};
