// A sandbox's repository. Git runs inside the sandbox, with none of the user's credentials.
import * as v from "valibot";
import { Text } from "../base/validate.ts";
import type { Routes } from "./route.ts";
import { MaybeText, QueryCount, Strings, Success } from "./schemas.ts";

/** Git would take one that starts with a dash for an option. */
const Ref = v.pipe(Text, v.regex(/^[^-]/, "must not start with -"));
const Switch = v.optional(v.boolean());

const GitStatus = v.object({
  /** `HEAD` when it is detached. */
  branch: v.string(),
  /** Empty before the first commit. */
  head: v.string(),
  isDirty: v.boolean(),
  ahead: v.number(),
  behind: v.number(),
  staged: Strings,
  /** With the files that have conflicts. */
  modified: Strings,
  untracked: Strings,
});
export type GitStatus = v.InferOutput<typeof GitStatus>;

const GitCommit = v.object({
  sha: v.string(),
  shortSha: v.string(),
  message: v.string(),
  author: v.string(),
  email: v.string(),
  date: v.string(),
});
export type GitCommit = v.InferOutput<typeof GitCommit>;

const LINE_COUNTS = { additions: v.number(), deletions: v.number() };
const GitDiff = v.object({
  files: v.array(v.object({ path: v.string(), status: v.picklist(["added", "modified", "deleted"]), ...LINE_COUNTS })),
  ...LINE_COUNTS,
  raw: v.string(),
});
export type GitDiff = v.InferOutput<typeof GitDiff>;

const GitBranch = v.object({ name: v.string(), current: v.boolean(), upstream: MaybeText, commit: v.string() });
export type GitBranch = v.InferOutput<typeof GitBranch>;

/** `output` is what git said. */
const GitDone = v.object({ ...Success.entries, output: v.string() });
export type GitDone = v.InferOutput<typeof GitDone>;

export const GIT_ROUTES = {
  "GET /v1/sandboxes/{id}/runtime/git/status": { summary: "Get the branch and what has changed", reply: GitStatus },
  "GET /v1/sandboxes/{id}/runtime/git/log": {
    summary: "List commits, newest first",
    query: { limit: v.optional(QueryCount, "10") },
    reply: v.array(GitCommit),
  },
  "GET /v1/sandboxes/{id}/runtime/git/diff": {
    summary: "Compare the tracked files with a ref",
    query: { ref: v.optional(Ref, "HEAD") },
    reply: GitDiff,
  },
  "GET /v1/sandboxes/{id}/runtime/git/branches": { summary: "List local branches", reply: v.array(GitBranch) },
  "POST /v1/sandboxes/{id}/runtime/git/add": {
    summary: "Stage files",
    body: v.object({ paths: v.pipe(v.array(Text), v.nonEmpty("must not be empty")) }),
    reply: GitDone,
  },
  "POST /v1/sandboxes/{id}/runtime/git/commit": {
    summary: "Commit what is staged",
    body: v.object({ message: Text, amend: Switch, author: v.optional(v.object({ name: Text, email: Text })) }),
    reply: GitCommit,
  },
  "POST /v1/sandboxes/{id}/runtime/git/push": {
    summary: "Push the branch",
    body: v.object({ force: Switch }),
    reply: GitDone,
  },
  "POST /v1/sandboxes/{id}/runtime/git/pull": {
    summary: "Pull the branch",
    body: v.object({ rebase: Switch }),
    reply: GitDone,
  },
  "POST /v1/sandboxes/{id}/runtime/git/checkout": {
    summary: "Switch to a branch or commit",
    body: v.object({ ref: Ref, create: Switch }),
    reply: GitDone,
  },
} satisfies Routes;
