import { Hono } from "hono/tiny";
import { FILE_REQUESTS, type FileAction } from "../../contract/files.ts";
import { exchange } from "../sandboxes/exchange.ts";
import { findSandbox } from "../sandboxes/records.ts";
import { type Call, type Routes, readBody } from "./http.ts";

/** The guest does the work, so a path means what it means in the sandbox and never reaches this machine's files. */
async function answer(call: Call, action: FileAction, given?: object): Promise<Response> {
  const { context } = call.var;
  const sandbox = findSandbox(context, call.req.param("id") ?? "");
  const request = JSON.stringify(given ?? (await readBody(call, FILE_REQUESTS[action])));
  const reply = await context.pool.use(sandbox, context.caller, (box) =>
    exchange(box, { op: "files", action }, request, context.signal),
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
