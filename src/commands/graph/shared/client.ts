// Which engine a graph's run is on.
import { existsSync } from "node:fs";
import { join } from "node:path";
import { TangleError } from "../../../base/errors.ts";
import { tangleHome } from "../../../base/local-engine.ts";
import type { Context } from "../../../cli/command.ts";
import { usageError } from "../../../cli/parse-flags.ts";
import { type Client, connect } from "../../../client/client.ts";
import { getRun } from "../../../client/runs.ts";

/** Without --cloud a graph runs on this machine, whatever host other commands use. */
export const localClient = ({ globals, signal }: Context): Client =>
  connect({ globals: { ...globals, local: true, baseUrl: undefined }, signal });

export function cloudClient(context: Context): Client {
  const client = connect(context);
  if (client.target.kind !== "local") return client;
  throw usageError("--cloud needs a server", {
    cause: context.globals.local ? "--local rules one out" : "none is set",
    nextStep: "Name one with --base-url, or sign in to one.",
    fix: "tangle auth login --base-url <url>",
  });
}

/** This machine's engine if it has the run, and otherwise the host that is set. */
export async function clientForRun(context: Context, runId: string): Promise<Client> {
  const client = connect(context);
  if (client.target.kind === "local" || !existsSync(join(tangleHome(), "state.db"))) return client;
  const local = localClient(context);
  const isMissing = (thrown: unknown): boolean => TangleError.from(thrown).code === "NOT_FOUND";
  return getRun(local, runId).then(
    () => local,
    (thrown) => (isMissing(thrown) ? client : Promise.reject(thrown)),
  );
}
