import type { ReachRequest } from "../../../api/connection.ts";
import type { FlagValues } from "../../../cli/flags.ts";
import type { Client } from "../../../client/client.ts";

export const REACH_FLAGS = {};

export const reachRequest = async (
  _client: Client,
  _flags: FlagValues<typeof REACH_FLAGS>,
): Promise<ReachRequest> => ({});
