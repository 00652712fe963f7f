import { format } from "node:util";
import { messageOf } from "../../base/errors.ts";

type Level = "info" | "warn" | "error";

/** A path is the caller's to choose, and may hold a key pasted in the wrong place. */
const CREDENTIAL = /(sk-tan-|tfl_)[\w-]+/g;

/** One line of JSON on stderr. Never pass it a header, a query or a body. */
export function log(level: Level, event: string, fields: Record<string, unknown> = {}): void {
  const line = JSON.stringify({ time: new Date().toISOString(), level, event, ...fields });
  process.stderr.write(`${line.replace(CREDENTIAL, "$1***")}\n`);
}

export function logFault(thrown: unknown): void {
  log("error", "fault", { message: messageOf(thrown), stack: (thrown as Error | undefined)?.stack });
}

/** The engine reports its own slips with `console.error`. One request's slip must not end everybody's turns. */
export function logFaults(): void {
  console.error = (first, ...rest) => logFault(rest.length > 0 ? format(first, ...rest) : first);
  process.on("unhandledRejection", logFault);
  process.on("uncaughtException", logFault);
  // A log that nobody reads any more is no fault to log.
  process.stderr.on("error", () => {});
}
