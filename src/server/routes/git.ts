import type { GitCommit } from "../../api/git.ts";
import { changeRepository, gitBranches, gitDiff, gitLog, gitStatus } from "../../engine/sandboxes/git.ts";
import type { Handlers } from "../handlers.ts";

const when = (isOn: unknown, option: string): string[] => (isOn ? [option] : []);

export const gitHandlers: Handlers<"Git"> = {
  "GET /v1/sandboxes/{id}/runtime/git/status": gitStatus,
  "GET /v1/sandboxes/{id}/runtime/git/log": (checked) => gitLog(checked, checked.query.limit),
  "GET /v1/sandboxes/{id}/runtime/git/diff": (checked) => gitDiff(checked, checked.query.ref),
  "GET /v1/sandboxes/{id}/runtime/git/branches": gitBranches,
  "POST /v1/sandboxes/{id}/runtime/git/add": (checked) =>
    changeRepository(checked, ["add", "--", ...checked.body.paths]),
  async "POST /v1/sandboxes/{id}/runtime/git/commit"(checked) {
    const { message, amend, author } = checked.body;
    const options = [...when(amend, "--amend"), ...when(author, `--author=${author?.name} <${author?.email}>`)];
    await changeRepository(checked, ["commit", "--file=-", ...options], message);
    return (await gitLog(checked, 1))[0] as GitCommit;
  },
  "POST /v1/sandboxes/{id}/runtime/git/push": (checked) =>
    changeRepository(checked, ["push", ...when(checked.body.force, "--force")]),
  "POST /v1/sandboxes/{id}/runtime/git/pull": (checked) =>
    changeRepository(checked, ["pull", checked.body.rebase ? "--rebase" : "--no-rebase"]),
  // Without the `--`, a file's name would be taken for a request to discard its changes.
  "POST /v1/sandboxes/{id}/runtime/git/checkout": (checked) =>
    changeRepository(checked, ["checkout", ...when(checked.body.create, "-b"), checked.body.ref, "--"]),
};
