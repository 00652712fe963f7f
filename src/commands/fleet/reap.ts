import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import { flag } from "../../cli/flags.ts";
import { table } from "../../cli/format.ts";
import { status } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";

export default clientCommand({
  details:
    "A fleet expires when its `--max-lifetime` is over. One with no lifetime never does. One that holds work which was never applied is kept, until `fleet delete`.",
  flags: { dryRun: flag.boolean("Only say what would go") },
  examples: ["tangle fleet reap --dry-run"],
  async run({ flags, client }) {
    const reaped = await call(client, "POST /v1/fleets/reap-expired", { body: { dryRun: flags.dryRun } });
    status.info(`${plural(reaped.expired, "fleet")} expired, ${reaped.deleted} deleted`);
    const rows = reaped.fleets.map(({ fleetId, expiredAt, deleted, kept, error }) => [
      fleetId,
      expiredAt,
      error ?? (deleted ? "deleted" : kept ? `kept: ${kept}` : "kept"),
    ]);
    const stuck = !flags.dryRun && reaped.deleted + reaped.fleets.filter(({ kept }) => kept).length < reaped.expired;
    return {
      data: reaped,
      text: rows.length > 0 ? table(["FLEET", "EXPIRED", "RESULT"], rows) : undefined,
      failure: stuck ? new TangleError("INVALID_STATE", "Some fleets could not be deleted") : undefined,
    };
  },
});
