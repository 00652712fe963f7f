import type { Argument } from "../../../cli/flags.ts";

export const REMOTE_PATH = {
  description: "A path in the sandbox: absolute, under ~/, or from the workspace",
} as const satisfies Argument;
