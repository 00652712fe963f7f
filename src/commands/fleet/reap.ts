import { TangleError } from "../../base/errors.ts";
import { plural } from "../../base/format.ts";
import { command } from "../../cli/command.ts";
import { table } from "../../cli/format.ts";
import { status } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { connect } from "../../client/client.ts";

export default command({
  details: [
    "A fleet expires when its `--max-lifetime` is over. One with no lifetime never does. One that holds work which was never applied is kept, until `fleet delete`.",
  ],
  flags: { dryRun: { type: "boolean", description: "Only say what would go" } },
  examples: ["tangle fleet reap --dry-run"],
  async run({ flags, ...context }) {
    const reaped = await call(connect(context), "POST /v1/fleets/reap-expired", { body: { dryRun: flags.dryRun } });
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
