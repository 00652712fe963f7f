import type { Network } from "../../api/network.ts";
import { TangleError } from "../../base/errors.ts";
import type { Context } from "../../engine/engine.ts";
import { addSshKey, deleteSshKey, listSshKeys } from "../../engine/ssh/keys.ts";
import type { SandboxRecord } from "../../engine/store/store.ts";
import type { Handlers } from "../handlers.ts";
import { tunnelInput } from "../tunnel.ts";

function previews({ remote }: Context): Promise<typeof import("../../engine/previews/previews.ts")> {
  if (!remote) return import("../../engine/previews/previews.ts");
  throw new TangleError("UNSUPPORTED", "A preview is not possible through a server", {
    cause: "the sandbox's pages need an origin of their own, and a server has only the one that takes its users' keys",
    nextStep: "Make the sandbox with --ssh, and forward the port.",
    fix: "tangle ssh <box> -- -N -L 3000:localhost:3000",
  });
}

function describeNetwork({ template: { network }, previews = [] }: SandboxRecord): Network {
  const { mode, allowHosts, policy: egressPolicy } = network;
  return { mode, allowHosts, egressPolicy, ports: previews.map(({ port }) => port) };
}

export const networkHandlers: Handlers<"Network"> = {
  "POST /v1/sandboxes/{id}/runtime/preview-links": async ({ context, sandbox, body: { port, name } }) => ({
    previewLink: await (await previews(context)).createPreview(context, sandbox.id, port, name),
  }),
  "GET /v1/sandboxes/{id}/runtime/preview-links": async ({ context, sandbox }) => ({
    previewLinks: await (await previews(context)).listPreviews(context, sandbox.id),
  }),
  async "DELETE /v1/sandboxes/{id}/runtime/preview-links/{previewId}"({ context, sandbox, params: { previewId } }) {
    (await previews(context)).removePreview(context, sandbox.id, previewId);
    return { success: true, previewId };
  },
  async "POST /v1/sandboxes/{id}/runtime/process/ensure-dev-server"({ context, sandbox, body }) {
    return (await import("../../engine/previews/dev-server.ts")).ensureDevServer(context, sandbox, body);
  },
  async "POST /v1/sandboxes/{id}/runtime/network/expose"({ context, sandbox, body: { port } }) {
    const { url } = await (await previews(context)).createPreview(context, sandbox.id, port);
    return { port, url };
  },
  async "GET /v1/sandboxes/{id}/runtime/network/urls"({ context, sandbox }) {
    const links = await (await previews(context)).listPreviews(context, sandbox.id);
    return Object.fromEntries(links.map(({ port, url }) => [port, url]));
  },
  "GET /v1/sandboxes/{id}/runtime/network": ({ sandbox }) => describeNetwork(sandbox),
  async "PATCH /v1/sandboxes/{id}/egress"({ context, sandbox, body }) {
    const { changeEgress } = await import("../../engine/sandboxes/change-egress.ts");
    return describeNetwork(await changeEgress(context, sandbox.id, body));
  },
  async "GET /v1/sandboxes/{id}/runtime/ssh"({ context, sandbox, request }) {
    return (await import("../../engine/ssh/session.ts")).openSsh(context, sandbox, tunnelInput(request));
  },
  "GET /v1/ssh-keys": ({ context }) => ({ sshKeys: listSshKeys(context.home) }),
  "POST /v1/ssh-keys": ({ context, body }) => ({ sshKey: addSshKey(context.home, body.name, body.publicKey) }),
  "DELETE /v1/ssh-keys/{keyId}": ({ context, params }) => ({
    success: true,
    sshKey: deleteSshKey(context.home, params.keyId),
  }),
};
