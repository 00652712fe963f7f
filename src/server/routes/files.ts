import { Hono } from "hono/tiny";
import { FILE_REQUESTS, type FileAction } from "../../api/files.ts";
import { exchange } from "../../engine/sandboxes/exchange.ts";
import { findSandbox } from "../../engine/sandboxes/records.ts";
import { type Call, type Routes, readBody } from "../http.ts";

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
async function answer(call: Call, action: FileAction, given?: { path: string }): Promise<Response> {
  const { context } = call.var;
  const sandbox = findSandbox(context, call.req.param("id") ?? "");
  const request = given ?? (await readBody(call, FILE_REQUESTS[action]));
  const reply = await context.pool.use(sandbox, context.caller, (box) =>
    exchange(box, { op: "files", action }, jsonInPieces(request), context.signal),
  );
  return call.json({ success: true, data: JSON.parse(reply) });
}

export const fileRoutes = new Hono<Routes>().basePath("/v1/sandboxes/:id/runtime").get("/fs/list/*", (call) => {
  const path = new URL(call.req.url).pathname.replace(/^.*?\/runtime\/fs\/list\/?/, "");
  return answer(call, "list", { path: decodeURIComponent(path) || "." });
});

for (const action of Object.keys(FILE_REQUESTS) as FileAction[]) {
  fileRoutes.post(`/files/${action}`, (call) => answer(call, action));
}
