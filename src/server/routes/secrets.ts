import { secretStoreOf } from "../../engine/secrets/granted.ts";
import type { Handlers } from "../handlers.ts";

export const secretHandlers: Handlers<"Secrets"> = {
  "POST /v1/secrets": ({ context, body }) => secretStoreOf(context).set(body.name, body.value, body.hosts),
  "GET /v1/secrets": async ({ context }) => ({ secrets: await secretStoreOf(context).list() }),
  async "DELETE /v1/secrets/{name}"({ context, params: { name } }) {
    const secrets = secretStoreOf(context);
    if (secrets.has(name)) await secrets.delete(name);
    return { success: true, deleted: name };
  },
};
