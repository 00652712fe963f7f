import { flag } from "../../cli/flags.ts";
import { formatAge } from "../../cli/format.ts";
import { listing } from "../../cli/progress.ts";
import { call } from "../../client/call.ts";
import { clientCommand } from "../shared/command.ts";
import { SUBJECT_TYPES } from "./shared/report.ts";

export default clientCommand({
  details: "Newest first. The latest 1,000 are kept. `--json` prints an array.",
  flags: {
    subjectType: flag.enum("type", SUBJECT_TYPES, "Only those on sandboxes, or on fleets"),
    subjectId: flag.string("id", "Only those on this one"),
    limit: flag.integer("n", [1, 1000], "At most this many", { default: 20 }),
  },
  examples: ["tangle intelligence list --subject-id my-box"],
  async run({ flags, client }) {
    const { reports } = await call(client, "GET /v1/intelligence/reports", { query: flags });
    const rows = reports.map(({ jobId, subject, createdAt }) => [
      jobId,
      subject.type,
      subject.id,
      formatAge(createdAt),
    ]);
    const hint = "No reports. Make one with: tangle intelligence sandbox <id>";
    return listing(reports, ["ID", "TYPE", "SUBJECT", "CREATED"], rows, hint);
  },
});
