import type { Client } from "../../../client/client.ts";
import { getSandbox } from "../../../client/sandboxes.ts";

/** A shared sandbox is reached only by its id. Any other is left as typed, as it may have been deleted since. */
export const savedUnder = async (client: Client, box: string): Promise<string> =>
  box.includes("/") ? (await getSandbox(client, box)).id : box;
