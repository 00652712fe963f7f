import { TangleError } from "../../../base/errors.ts";
import { call } from "../../../client/call.ts";
import type { Client } from "../../../client/client.ts";

/** Our engine takes a key's name too, but another host may not. */
export async function sshKeyIds(client: Client, names: string[]): Promise<string[]> {
  const { sshKeys = [] } = names.length > 0 ? await call(client, "GET /v1/ssh-keys") : {};
  return names.map((wanted) => {
    const key = sshKeys.find(({ id, name }) => id === wanted || name === wanted);
    if (key) return key.id;
    throw new TangleError("NOT_FOUND", `There is no SSH key named ${wanted}`, { fix: "tangle ssh-keys list" });
  });
}
