// The Hub's requests and replies. Tangle publishes the routes and a connection's fields; the other shapes are ours.
import * as v from "valibot";
import { Connections } from "../formats/profile/hosted-fields.ts";
import { mapOf } from "../formats/profile/shapes.ts";
import { Text } from "./sandbox.ts";

export const HUB = "/v1/hub";
/** Stands for every connection, or every tool of one. */
export const EVERY = "*";
export const DECISIONS = ["allow", "ask", "deny"] as const;
export const CONNECTION_NAME = {
  pattern: /^[A-Za-z\d][\w-]{0,31}$/,
  expected: "up to 32 letters, digits, _ and -, with a letter or digit first",
};

export type HubDecision = (typeof DECISIONS)[number];
export type Risk = "read" | "write" | "destructive";
export type Grant = v.InferOutput<typeof Connections>[number];

export const formatGrant = ({ connectionId, capabilities }: Grant): string =>
  `${connectionId}:${capabilities.join(",")}`;

// No message here quotes its input, which may be a credential.
const Values = v.optional(mapOf(v.pipe(v.string("must be a string"), v.regex(/^[^\0]*$/, "must hold no NUL"))), {});
const Address = v.pipe(
  v.string("must be a string"),
  v.check((url) => /^https?:\/\//i.test(url) && URL.canParse(url), "must be an http or https URL"),
);
const Program = v.object({ command: v.pipe(v.array(v.string()), v.minLength(1)), cwd: Text, env: Values });

const Server = v.variant("transport", [
  v.object({ transport: v.literal("stdio"), ...Program.entries }),
  v.object({ transport: v.literal("http"), url: Address, headers: Values }),
]);
/** How to reach a connection. It holds credentials, so no reply has it. */
export type HubServer = v.InferOutput<typeof Server>;

/** POST /connections, which is ours. */
export const Connect = v.object({
  name: v.pipe(v.string(), v.regex(CONNECTION_NAME.pattern, `must be ${CONNECTION_NAME.expected}`)),
  server: Server,
});
export type Connect = v.InferOutput<typeof Connect>;

/** POST /grants/check, which is ours. */
export const CheckGrants = v.object({ connections: Connections });
export const SearchTools = v.object({ query: v.optional(v.string(), ""), connectionId: v.optional(Text) });
export const DescribeTool = v.object({ path: Text });
export const SetPolicy = v.object({ connectionId: Text, actionPath: Text, decision: v.picklist(DECISIONS) });
export type SetPolicy = v.InferOutput<typeof SetPolicy>;
export const RevertWrites = v.object({ connectionId: v.optional(Text) });

export interface HubConnection {
  id: string;
  /** The name that it was registered under. */
  providerId: string;
  displayName: string;
  /** The program's name or the URL's host, and nothing else of either. */
  accountDisplay: string;
  /** Its tools' names. */
  scopes: string[];
  status: string;
  /** How its latest start went. */
  health: string;
}

export interface HubTool {
  /** `<connection>.<tool>` */
  path: string;
  connectionId: string;
  risk: Risk;
  /** What a call would meet now. */
  decision: HubDecision;
  description?: string;
  inputSchema?: object;
}

export interface HubPolicy {
  id: string;
  connectionId: string;
  actionPath: string;
  decision: HubDecision;
  source: "user" | "allow-writes";
}

export interface HubApproval {
  id: string;
  connectionId: string;
  actionPath: string;
  risk: Risk;
  arguments: Record<string, unknown>;
  status: "pending" | "approved" | "denied" | "used";
  sandboxId: string;
  sessionId: string;
  createdAt: string;
  expiresAt: string;
}
