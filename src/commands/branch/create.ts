import { MAX_BRANCHES } from "../../api/snapshot.ts";
import { TangleError } from "../../base/errors.ts";
import { flag } from "../../cli/flags.ts";
import { createSpinner } from "../../cli/progress.ts";
import { oneLine } from "../../cli/sanitise.ts";
import { call } from "../../client/call.ts";
import { locateRuntime } from "../../client/sandboxes.ts";
import { clientCommand } from "../shared/command.ts";
import { BOX, ENV, envOf } from "../shared/flags.ts";

export default clientCommand({
  details:
    "Prints the new sandboxes' ids. Each has this one's files, conversations and settings, and none of its processes.",
  args: { box: BOX },
  flags: {
    count: flag.integer("n", [1, MAX_BRANCHES], "How many to make", { default: 1 }),
    env: ENV,
    idempotencyKey: flag.string("key", "With the same key again, only the missing ones are made"),
  },
  examples: ["tangle branch create my-box --count 3"],
  async run({ args, flags: { count, env, idempotencyKey = crypto.randomUUID() }, client }) {
    using spinner = createSpinner();
    spinner.show("Branching");
    const input = { params: await locateRuntime(client, args.box), headers: { "idempotency-key": idempotencyKey } };
    const { children, fork } = await call(client, "POST /v1/sandboxes/{id}/branch", {
      ...input,
      body: { count, env: envOf(env) },
    });
    const failure = fork.complete
      ? undefined
      : new TangleError("UNAVAILABLE", `Only ${children.length} of ${count} were made`, { cause: fork.error });
    return {
      data: { children, ...fork },
      text: children.map(({ sandboxId }) => oneLine(sandboxId)).join("\n"),
      failure,
    };
  },
});
