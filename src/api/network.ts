// The ways into a sandbox, previews and SSH, and the limit on its way out.
import * as v from "valibot";
import { SANDBOX_NAME } from "../base/names.ts";
import { Text } from "../base/validate.ts";
import { PublicKey } from "./connection.ts";
import { EgressPolicy } from "./egress-policy.ts";
import type { Routes } from "./route.ts";
import { Command, NetworkRule } from "./sandbox.ts";
import { MaybeText, matching, Success, wholeNumber } from "./schemas.ts";

const Port = wholeNumber(1, 65_535);
const Label = v.pipe(Text, v.maxLength(200));

const PreviewLink = v.object({
  previewId: v.string(),
  sandboxId: v.string(),
  name: MaybeText,
  port: v.number(),
  /** With its token. */
  url: v.string(),
  /** `waiting`: nothing listens on the port. `stopped`: the sandbox is. */
  status: v.picklist(["ready", "waiting", "stopped"]),
});
export type PreviewLink = v.InferOutput<typeof PreviewLink>;

const DevServerRequest = v.object({ cwd: v.optional(Text), command: v.optional(Command) });
export type DevServerRequest = v.InferOutput<typeof DevServerRequest>;

const Network = v.object({ ...NetworkRule.entries, egressPolicy: v.optional(EgressPolicy), ports: v.array(Port) });
export type Network = v.InferOutput<typeof Network>;

const SshKey = v.object({
  id: v.string(),
  name: v.string(),
  publicKey: v.string(),
  keyType: v.string(),
  fingerprint: v.string(),
  createdAt: v.string(),
});
export type SshKey = v.InferOutput<typeof SshKey>;

export const NETWORK_ROUTES = {
  "POST /v1/sandboxes/{id}/runtime/preview-links": {
    summary: "Give a port an address, or get the one that it has",
    body: v.object({ port: Port, name: v.optional(Label) }),
    status: 201,
    reply: v.object({ previewLink: PreviewLink }),
  },
  "GET /v1/sandboxes/{id}/runtime/preview-links": {
    summary: "List previews",
    reply: v.object({ previewLinks: v.array(PreviewLink) }),
  },
  "DELETE /v1/sandboxes/{id}/runtime/preview-links/{previewId}": {
    summary: "Remove a preview, and end its connections",
    reply: v.object({ ...Success.entries, previewId: v.string() }),
  },
  "POST /v1/sandboxes/{id}/runtime/process/ensure-dev-server": {
    summary: "Start a folder's dev server unless it is running, and get its port",
    body: DevServerRequest,
    reply: v.object({ port: Port, reused: v.boolean() }),
  },
  "POST /v1/sandboxes/{id}/runtime/network/expose": {
    summary: "Make a preview, and get only its address",
    body: v.object({ port: Port }),
    reply: v.object({ port: Port, url: v.string() }),
  },
  "GET /v1/sandboxes/{id}/runtime/network/urls": {
    summary: "Get the previews' addresses, by port",
    reply: v.record(v.string(), v.string()),
  },
  "GET /v1/sandboxes/{id}/runtime/network": {
    summary: "Get the network limit, and the ports that have previews",
    reply: Network,
  },
  "PATCH /v1/sandboxes/{id}/egress": {
    summary: "Replace the network limit, at once and for later starts",
    body: EgressPolicy,
    reply: Network,
  },
  "GET /v1/sandboxes/{id}/runtime/ssh": {
    summary: "As a WebSocket, carry an SSH connection in binary frames. Otherwise, get the SSH server's greeting",
    reply: "application/octet-stream",
  },
  "GET /v1/ssh-keys": { summary: "List stored public keys", reply: v.object({ sshKeys: v.array(SshKey) }) },
  "POST /v1/ssh-keys": {
    summary: "Store a public key",
    body: v.object({ name: matching(SANDBOX_NAME), publicKey: PublicKey }),
    status: 201,
    reply: v.object({ sshKey: SshKey }),
  },
  "DELETE /v1/ssh-keys/{keyId}": {
    summary: "Delete a stored key, by id or name. It then opens no sandbox that named it",
    reply: v.object({ ...Success.entries, sshKey: SshKey }),
  },
} satisfies Routes;
