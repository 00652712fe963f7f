import type { ProcessInfo } from "../../../api/process.ts";
import type { Argument } from "../../../cli/flags.ts";

export const PID = {
  description: "A process's id, from `process spawn` or `process list`",
} as const satisfies Argument;

export const stateOf = ({ running, exitCode }: ProcessInfo): string =>
  running ? "running" : exitCode === null ? "ended" : `exited ${exitCode}`;
