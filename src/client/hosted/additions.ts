// Our additions to the API, by the names that a user knows them under.
import type { ApiRequest } from "../request.ts";

const FIELDS: Readonly<Record<string, string>> = {
  source: "--from",
  include: "--include",
  setup: "--setup",
  network: "--network or --allow-host",
  secretNames: "--secret",
  secrets: "--secret",
  verify: "--verify",
  "tasks.verify": "A task's own check",
  budget: "A budget (--max-spend-usd or --max-tokens)",
  budgetId: "A budget (--max-spend-usd or --max-tokens)",
  reportChanges: "--apply",
  reps: "--reps",
  concurrency: "--concurrency",
  runtime: "A batch's --runtime",
  environment: "A batch's --environment",
  resources: "--cpu, --memory or --disk on a batch or a resumed sandbox",
  replayOnly: "--replay-only",
  diffs: "--diffs",
  allowWrites: "--allow-writes",
  "backend.account": "--account",
  "backends.account": "A backend's account",
  "resources.maxProcesses": "--max-processes",
  append: "Appending to a file",
  sessionId: "`mcp serve --session`",
};

const ROUTES: readonly [RegExp, string][] = [
  [/^\/v1\/sources\//, "--from"],
  [/^\/v1\/changes\/|\/changes$|^\/v1\/fleets\/[^/]+\/diffs\//, "`diff` or `apply`"],
  [/^\/v1\/graph-runs/, "`graph run --cloud`"],
  [/^\/v1\/(models|journals|tool-requests)\b/, "`tangle supervise`"],
  [/^\/v1\/budgets/, "A budget"],
  [/^\/v1\/batches/, "A stored batch (`batch list`, `show`, `diff`, `apply` or `delete`)"],
  [/^\/v1\/fleets\/[^/]+\/cancel$/, "`fleet cancel`"],
  [/^\/v1\/environments\/build$/, "`environments build`"],
  [/^\/v1\/usage$/, "`tangle usage`"],
  [/^\/v1\/prune$/, "`tangle prune`"],
  [/^\/v1\/doctor$/, "`tangle doctor`"],
  [/\/runtime\/backend\b/, "`tangle backend`"],
  [/\/runtime\/agents\/sessions/, "`agent sessions` or `agent attach`"],
  [/\/runtime\/terminals$/, "`tangle shell`"],
  [/\/runtime\/files\/edit$/, "Editing a file in place"],
  [/\/runtime\/files\/list$/, "Listing a folder"],
  [/\/runtime\/files\/search$/, "Searching files"],
];

export const nameOfField = (path: string): string => FIELDS[path] ?? `The field ${path}`;

export const nameOfRoute = ({ method, path }: ApiRequest): string =>
  ROUTES.find(([pattern]) => pattern.test(path))?.[1] ?? `The route ${method} ${path}`;
