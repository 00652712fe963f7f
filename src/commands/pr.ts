import { TangleError } from "../base/errors.ts";
import { flag } from "../cli/flags.ts";
import { oneLine } from "../cli/sanitise.ts";
import { clientCommand } from "./shared/command.ts";
import { openPullRequest } from "./shared/pull-request.ts";
import { chooseResult, loadRun, RESULT_FLAG, RUN_ARGUMENT } from "./shared/run.ts";

export default clientCommand({
  details: [
    "It puts the work on a branch, pushes that with your `git`, and opens the pull request with your `gh` or `glab`. For later work of the same conversation, or of `--from-pr`, it updates that pull request.",
    "Work that did not pass a check becomes a draft. Nothing is ever force-pushed, and the command can be repeated after any failure.",
  ],
  args: { run: RUN_ARGUMENT },
  flags: {
    result: RESULT_FLAG,
    branch: flag.string("name", "The branch to push. Unset: one named after the task"),
    base: flag.string("branch", "The branch to merge into. Unset: the one that the work began from"),
    title: flag.string("text", "The pull request's title"),
    draft: flag.boolean("Make it a draft even if the work is verified"),
  },
  examples: ["tangle pr", "tangle pr nightly --result issue-42/codex --base release --draft"],
  async run({ args, flags: { result: name, ...options }, client, globals }) {
    const run = await loadRun(client, args.run);
    if (run.status === "running" && !name)
      throw new TangleError("IN_PROGRESS", `Run ${run.id} is still going on`, {
        fix: `tangle runs wait ${run.id} && tangle pr ${run.id}`,
      });
    const published = await openPullRequest(client, run, chooseResult(run, name, "pr", globals.json), options);
    return { data: { ok: true, runId: run.id, ...published }, text: oneLine(published.url) };
  },
});
