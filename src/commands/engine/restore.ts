import { resolve } from "node:path";
import { tangleHome } from "../../base/local-engine.ts";
import { command } from "../../cli/command.ts";
import { flag } from "../../cli/flags.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { connectToEngine, stopEngine } from "../../client/engine.ts";
import { type Restoration, restoreDatabase } from "../../engine/store/restore.ts";

function describe({ from, setAside, recovered, unrecorded }: Restoration): string {
  const lines = [
    from ? `Restored the database from ${from}` : "Started a new database",
    setAside && `The one that it replaces is in ${setAside}`,
    ...recovered.map((name) => `Recovered sandbox ${name} from its folder`),
    ...unrecorded.map((folder) => `Kept ${folder}, of which there is no record`),
  ];
  return lines.flatMap((line) => (line ? oneLine(line) : [])).join("\n");
}

export default command({
  details: [
    "It stops the engine, sets `state.db` aside and puts the latest sound backup in its place, or a new database if there is none. Sandboxes that are newer than the backup are taken in from their folders. Nothing is deleted.",
    "With no flags it leaves a sound database as it is.",
  ],
  flags: {
    from: flag.string("file", "Restore this backup"),
    fresh: flag.boolean("Start a new database, whatever backups there are", { conflicts: ["from"] }),
  },
  examples: ["tangle engine restore", "tangle engine restore --fresh"],
  async run({ flags: { from, fresh }, ...context }) {
    await stopEngine(connectToEngine(context), false);
    const restoration = restoreDatabase(tangleHome(), { from: from && resolve(from), fresh });
    if (!restoration) return { data: { restored: false }, text: "The database is sound, and was left as it is" };
    return { data: { restored: true, ...restoration }, text: describe(restoration) };
  },
});
