import { answerApproval, currentApprovals } from "../../engine/hub/approvals.ts";
import { addConnection, revokeConnection } from "../../engine/hub/connections.ts";
import { resolveGrants } from "../../engine/hub/grants.ts";
import { describeAction, revertWrites, setPolicy } from "../../engine/hub/policies.ts";
import { actionsOf, describeConnection, findAction, findConnection, pathOf } from "../../engine/hub/records.ts";
import type { Handlers } from "../handlers.ts";
import { succeed } from "../http.ts";

export const hubHandlers: Handlers<"Hub"> = {
  "GET /v1/hub/status": ({ context: { store } }) => succeed({ connections: store.connections.all().length }),
  "GET /v1/hub/connections": ({ context: { store } }) =>
    succeed({ connections: store.connections.all().map(describeConnection) }),
  "POST /v1/hub/connections": async ({ context, body }) =>
    succeed({ connection: describeConnection(await addConnection(context, body)) }),
  async "DELETE /v1/hub/connections/{id}"({ context, params }) {
    const connection = findConnection(context.store, params.id);
    await revokeConnection(context, connection);
    return succeed({ connection: { ...describeConnection(connection), status: "revoked" } });
  },
  "POST /v1/hub/grants/check": ({ context: { store }, body }) =>
    succeed({ actions: [...resolveGrants(store, body.connections).values()].map(pathOf) }),
  "POST /v1/hub/tools/search"({ context: { store }, body: { query, connectionId } }) {
    const words = query.toLowerCase().split(/\s+/);
    const hasWords = (text: string): boolean => words.every((word) => text.toLowerCase().includes(word));
    const connections = connectionId ? [findConnection(store, connectionId)] : store.connections.all();
    const tools = connections.flatMap(actionsOf).map((action) => describeAction(store, action));
    const found = tools.filter(({ path, description = "" }) => hasWords(`${path} ${description}`));
    return succeed({ tools: found.sort((a, b) => Number(hasWords(b.path)) - Number(hasWords(a.path))) });
  },
  "POST /v1/hub/tools/describe"({ context: { store }, body: { path } }) {
    const action = findAction(findConnection(store, path.split(".")[0] ?? ""), path);
    return succeed({ tool: { ...describeAction(store, action), inputSchema: action.tool.inputSchema } });
  },
  "GET /v1/hub/approvals"({ context: { store } }) {
    const approvals = currentApprovals(store).filter(({ status }) => status === "pending" || status === "approved");
    return succeed({ approvals });
  },
  "POST /v1/hub/approvals/{id}/approve": ({ context: { store }, params }) =>
    succeed({ approval: answerApproval(store, params.id, "approved") }),
  "POST /v1/hub/approvals/{id}/deny": ({ context: { store }, params }) =>
    succeed({ approval: answerApproval(store, params.id, "denied") }),
  "GET /v1/hub/policies": ({ context: { store } }) => succeed({ policies: store.policies.all() }),
  "PUT /v1/hub/policies"({ context: { store }, body: { connectionId, actionPath, decision } }) {
    const action = findAction(findConnection(store, connectionId), actionPath);
    return succeed({ policy: setPolicy(store, action, decision, "user"), tool: describeAction(store, action) });
  },
  "POST /v1/hub/policies/revert-writes": ({ context: { store }, body: { connectionId } }) =>
    succeed({ reverted: revertWrites(store, connectionId ? findConnection(store, connectionId) : undefined) }),
};
