import type { Context } from "../../cli/command.ts";
import { type Client, connect } from "../../client/client.ts";

/** A graph runs on this machine, whatever host other commands use. */
export const localClient = ({ globals, signal }: Context): Client =>
  connect({ globals: { ...globals, local: true, baseUrl: undefined }, signal });
