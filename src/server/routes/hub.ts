import { Hono } from "hono/tiny";
import { CheckGrants, Connect, DescribeTool, HUB, RevertWrites, SearchTools, SetPolicy } from "../../api/hub.ts";
import { TangleError } from "../../base/errors.ts";
import { answerApproval, currentApprovals } from "../../engine/hub/approvals.ts";
import { addConnection, revokeConnection } from "../../engine/hub/connections.ts";
import { resolveGrants } from "../../engine/hub/grants.ts";
import { describeAction, revertWrites, setPolicy } from "../../engine/hub/policies.ts";
import { actionsOf, describeConnection, findAction, findConnection, pathOf } from "../../engine/hub/records.ts";
import type { Store } from "../../engine/store/store.ts";
import { type Call, type Routes, readBody } from "../http.ts";

/** The Hub wraps its replies, failures included. */
const wrapped =
  (handle: (call: Call, store: Store) => object | Promise<object>) =>
  async (call: Call): Promise<Response> => {
    try {
      return Response.json({ success: true, data: await handle(call, call.var.context.store) });
    } catch (thrown) {
      if (!(thrown instanceof TangleError)) console.error(thrown);
      const error = TangleError.from(thrown);
      return Response.json({ success: false, error: error.toWire() }, { status: error.httpStatus });
    }
  };

const idOf = (call: Call): string => call.req.param("id") ?? "";

async function revoke(call: Call, store: Store): Promise<object> {
  const connection = findConnection(store, idOf(call));
  await revokeConnection(call.var.context, connection);
  return { connection: { ...describeConnection(connection), status: "revoked" } };
}

async function connect(call: Call): Promise<object> {
  return { connection: describeConnection(await addConnection(call.var.context, await readBody(call, Connect))) };
}

async function checkGrants(call: Call, store: Store): Promise<object> {
  const { connections } = await readBody(call, CheckGrants);
  return { actions: [...resolveGrants(store, connections).values()].map(pathOf) };
}

async function searchTools(call: Call, store: Store): Promise<object> {
  const { query, connectionId } = await readBody(call, SearchTools);
  const words = query.toLowerCase().split(/\s+/);
  const hasWords = (text: string): boolean => words.every((word) => text.toLowerCase().includes(word));
  const connections = connectionId ? [findConnection(store, connectionId)] : store.connections.all();
  const tools = connections.flatMap(actionsOf).map((action) => describeAction(store, action));
  const found = tools.filter(({ path, description = "" }) => hasWords(`${path} ${description}`));
  return { tools: found.sort((a, b) => Number(hasWords(b.path)) - Number(hasWords(a.path))) };
}

async function describeTool(call: Call, store: Store): Promise<object> {
  const { path } = await readBody(call, DescribeTool);
  const action = findAction(findConnection(store, path.split(".")[0] ?? ""), path);
  return { tool: { ...describeAction(store, action), inputSchema: action.tool.inputSchema } };
}

async function putPolicy(call: Call, store: Store): Promise<object> {
  const { connectionId, actionPath, decision } = await readBody(call, SetPolicy);
  const action = findAction(findConnection(store, connectionId), actionPath);
  return { policy: setPolicy(store, action, decision, "user"), tool: describeAction(store, action) };
}

async function revert(call: Call, store: Store): Promise<object> {
  const { connectionId } = await readBody(call, RevertWrites);
  return { reverted: revertWrites(store, connectionId ? findConnection(store, connectionId) : undefined) };
}

const status = (_: Call, store: Store): object => ({ connections: store.connections.all().length });
const listConnections = (_: Call, store: Store): object => ({
  connections: store.connections.all().map(describeConnection),
});
const listPolicies = (_: Call, store: Store): object => ({ policies: store.policies.all() });
const listApprovals = (_: Call, store: Store): object => ({
  approvals: currentApprovals(store).filter(({ status }) => status === "pending" || status === "approved"),
});
const answer =
  (verdict: "approved" | "denied") =>
  (call: Call, store: Store): object => ({
    approval: answerApproval(store, idOf(call), verdict),
  });

export const hubRoutes = new Hono<Routes>()
  .get(`${HUB}/status`, wrapped(status))
  .get(`${HUB}/connections`, wrapped(listConnections))
  .post(`${HUB}/connections`, wrapped(connect))
  .delete(`${HUB}/connections/:id`, wrapped(revoke))
  .post(`${HUB}/grants/check`, wrapped(checkGrants))
  .post(`${HUB}/tools/search`, wrapped(searchTools))
  .post(`${HUB}/tools/describe`, wrapped(describeTool))
  .get(`${HUB}/approvals`, wrapped(listApprovals))
  .post(`${HUB}/approvals/:id/approve`, wrapped(answer("approved")))
  .post(`${HUB}/approvals/:id/deny`, wrapped(answer("denied")))
  .get(`${HUB}/policies`, wrapped(listPolicies))
  .put(`${HUB}/policies`, wrapped(putPolicy))
  .post(`${HUB}/policies/revert-writes`, wrapped(revert));
