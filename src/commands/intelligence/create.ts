import { flag } from "../../cli/flags.ts";
import { clientCommand } from "../shared/command.ts";
import { createReport, REPORT_FLAGS, SUBJECT_TYPES } from "./shared/report.ts";

export default clientCommand({
  flags: {
    subjectType: flag.enum("type", SUBJECT_TYPES, "What to report on", { required: true }),
    subjectId: flag.string("id", "Its id", { required: true }),
    ...REPORT_FLAGS,
  },
  examples: ["tangle intelligence create --subject-type sandbox --subject-id my-box"],
  run: (input) => createReport({ type: input.flags.subjectType, id: input.flags.subjectId }, input),
});
