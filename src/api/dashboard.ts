// What the dashboard's page and the process that serves it agree on. The page loads this, so it has no schemas.

export const PAGE_PATH = "/ui";
export const isPagePath = (path: string): boolean => path === "/" || /^\/ui(\/|$)/.test(path);

/** `local` is `tangle ui`, which can also run commands on the user's files. `server` is `tangle serve`. */
export type PageHost = "local" | "server";

/** All that the page asks of the API. `tangle ui` passes on nothing else. */
export const PAGE_ROUTES = [
  "GET /v1/runs",
  "GET /v1/runs/{id}",
  "GET /v1/runs/{id}/events",
  "GET /v1/runs/{id}/steps",
  "POST /v1/runs/{id}/changes",
  "POST /v1/runs/{id}/resume",
  "POST /v1/runs/{id}/cancel",
  "GET /v1/changes/{id}",
  "GET /v1/changes/{id}/patch",
  "GET /v1/batches/{id}",
  "GET /v1/batches/{id}/results/{index}/transcript",
  "POST /v1/sandboxes/{id}/changes",
  "POST /v1/sandboxes/{id}/runtime/terminals",
  "POST /v1/sandboxes/{id}/runtime/process/ensure-dev-server",
  "POST /v1/sandboxes/{id}/runtime/preview-links",
  "POST /v1/hub/approvals/{id}/approve",
  "POST /v1/hub/approvals/{id}/deny",
  "GET /v1/usage",
  "GET /v1/usage/daily",
  "GET /subscription",
] as const;

/** `tangle ui` answers these itself. */
export const LOCAL_PATHS = { signIn: "/local/sign-in", folder: "/local/folder", command: "/local/command" } as const;

interface OfResult {
  runId: string;
  result?: string;
}

/** Each is one command line, which `tangle ui` runs as the user. */
export type LocalCommand =
  | { command: "prompt"; text: string; folder: string; harness?: string; model?: string; verify?: string }
  | ({ command: "follow-up"; text: string; sessionId: string; connections?: string[] } & OfResult)
  | ({ command: "apply"; paths?: string[]; step?: number; branch?: string; force?: boolean } & OfResult)
  | ({ command: "undo"; force?: boolean } & OfResult)
  | ({ command: "pr"; title?: string; branch?: string; base?: string; draft?: boolean } & OfResult);

export interface CommandReply {
  /** The run that it started or worked on. */
  runId?: string;
  /** A pull request's. */
  url?: string;
  /** What it said on stderr, a line each. */
  notes: string[];
}
