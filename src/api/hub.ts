// The Hub's requests and replies. Tangle publishes the routes and a connection's fields; the other shapes are ours.

import * as v from "valibot";
import { Text } from "../base/validate.ts";
import { Connections } from "../formats/profile/hosted-fields.ts";
import { mapOf } from "../formats/profile/shapes.ts";
import type { Routes } from "./route.ts";
import { JsonObject, MaybeText, matching, Strings, wrapped } from "./schemas.ts";

export const HUB = "/v1/hub";
/** Stands for every connection, or every tool of one. */
export const EVERY = "*";
export const DECISIONS = ["allow", "ask", "deny"] as const;
export const CONNECTION_NAME = {
  pattern: /^[A-Za-z\d][\w-]{0,31}$/,
  expected: "up to 32 letters, digits, _ and -, with a letter or digit first",
};

export type HubDecision = (typeof DECISIONS)[number];
export type Grant = v.InferOutput<typeof Connections>[number];

export const formatGrant = ({ connectionId, capabilities }: Grant): string =>
  `${connectionId}:${capabilities.join(",")}`;

// No message here quotes its input, which may be a credential.
const Values = v.optional(mapOf(v.pipe(v.string("must be a string"), v.regex(/^[^\0]*$/, "must hold no NUL"))), {});
const Address = v.pipe(
  v.string("must be a string"),
  v.check((url) => /^https?:\/\//i.test(url) && URL.canParse(url), "must be an http or https URL"),
);

const Server = v.variant("transport", [
  v.object({ transport: v.literal("stdio"), command: v.pipe(Strings, v.minLength(1)), cwd: Text, env: Values }),
  v.object({ transport: v.literal("http"), url: Address, headers: Values }),
]);
/** How to reach a connection. It holds credentials, so no reply has it. */
export type HubServer = v.InferOutput<typeof Server>;

const Connect = v.object({ name: matching(CONNECTION_NAME), server: Server });
export type Connect = v.InferOutput<typeof Connect>;

const Decision = v.picklist(DECISIONS);
const Risk = v.picklist(["read", "write", "destructive"]);
export type Risk = v.InferOutput<typeof Risk>;

const HubConnection = v.object({
  id: v.string(),
  /** The name that it was registered under. */
  providerId: v.string(),
  displayName: v.string(),
  /** The program's name or the URL's host, and nothing else of either. */
  accountDisplay: v.string(),
  /** Its tools' names. */
  scopes: Strings,
  status: v.string(),
  /** How its latest start went. */
  health: v.string(),
});
export type HubConnection = v.InferOutput<typeof HubConnection>;

const HubTool = v.object({
  /** `<connection>.<tool>` */
  path: v.string(),
  connectionId: v.string(),
  risk: Risk,
  /** What a call would meet now. */
  decision: Decision,
  description: MaybeText,
  inputSchema: v.optional(v.unknown()),
});
export type HubTool = v.InferOutput<typeof HubTool>;

const HubPolicy = v.object({
  id: v.string(),
  connectionId: v.string(),
  actionPath: v.string(),
  decision: Decision,
  source: v.picklist(["user", "allow-writes"]),
});
export type HubPolicy = v.InferOutput<typeof HubPolicy>;

const HubApproval = v.object({
  id: v.string(),
  connectionId: v.string(),
  actionPath: v.string(),
  risk: Risk,
  arguments: JsonObject,
  status: v.picklist(["pending", "approved", "denied", "used"]),
  sandboxId: v.string(),
  sessionId: v.string(),
  createdAt: v.string(),
  expiresAt: v.string(),
});
export type HubApproval = v.InferOutput<typeof HubApproval>;

const data = <Entries extends v.ObjectEntries>(entries: Entries) => wrapped(v.object(entries));

/** Making and revoking a connection, and checking grants, are ours. */
export const HUB_ROUTES = {
  "GET /v1/hub/status": { summary: "Count connections", reply: data({ connections: v.number() }) },
  "GET /v1/hub/connections": { summary: "List connections", reply: data({ connections: v.array(HubConnection) }) },
  "POST /v1/hub/connections": {
    summary: "Register an MCP server by its URL",
    body: Connect,
    reply: data({ connection: HubConnection }),
  },
  "DELETE /v1/hub/connections/{id}": { summary: "Revoke a connection", reply: data({ connection: HubConnection }) },
  "POST /v1/hub/grants/check": {
    summary: "List the actions that grants cover",
    body: v.object({ connections: Connections }),
    reply: data({ actions: Strings }),
  },
  "POST /v1/hub/tools/search": {
    summary: "Find tools by keyword",
    body: v.object({ query: v.optional(v.string(), ""), connectionId: v.optional(Text) }),
    reply: data({ tools: v.array(HubTool) }),
  },
  "POST /v1/hub/tools/describe": {
    summary: "Get a tool's class and input",
    body: v.object({ path: Text }),
    reply: data({ tool: HubTool }),
  },
  "GET /v1/hub/approvals": { summary: "List the calls that wait", reply: data({ approvals: v.array(HubApproval) }) },
  "POST /v1/hub/approvals/{id}/approve": { summary: "Let one call through", reply: data({ approval: HubApproval }) },
  "POST /v1/hub/approvals/{id}/deny": { summary: "Refuse one call", reply: data({ approval: HubApproval }) },
  "GET /v1/hub/policies": { summary: "List policies", reply: data({ policies: v.array(HubPolicy) }) },
  "PUT /v1/hub/policies": {
    summary: "Store a policy for one action",
    body: v.object({ connectionId: Text, actionPath: Text, decision: Decision }),
    reply: data({ policy: HubPolicy, tool: HubTool }),
  },
  "POST /v1/hub/policies/revert-writes": {
    summary: "Take back what --allow-writes allowed",
    body: v.object({ connectionId: v.optional(Text) }),
    reply: data({ reverted: v.array(HubPolicy) }),
  },
} satisfies Routes;
