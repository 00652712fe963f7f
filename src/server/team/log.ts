// The server's log: one line of JSON on stderr for each event.
import { format } from "node:util";
import { createConsola, type LogObject } from "consola/core";
import { messageOf, TangleError } from "../../base/errors.ts";
import { logger, logUncaughtErrors } from "../../base/log.ts";

/** A path is the caller's to choose, and may hold a key pasted in the wrong place. */
const CREDENTIAL = /(sk-tan-|tfl_)[\w-]+/g;

function writeLine({ date, type, args: [event, fields] }: LogObject): void {
  const line = JSON.stringify({ time: date.toISOString(), level: type, event, ...fields });
  process.stderr.write(`${line.replace(CREDENTIAL, "$1***")}\n`);
}

/** `info`, `warn` and `error` take an event's name and its fields. Never pass a header, a query or a body. */
export const serverLog = createConsola({ throttle: 0, reporters: [{ log: writeLine }] });

/** Makes a `fault` event of whatever the engine logs, a library prints or nobody catches. */
export function logFaultsAsJson(): void {
  function log({ args }: LogObject): void {
    const thrown = args.length > 1 ? format(...args) : args[0];
    // Stopping the server cancels whatever is left.
    if (thrown instanceof TangleError && thrown.code === "CANCELLED") return;
    serverLog.error("fault", { message: messageOf(thrown), stack: thrown?.stack });
  }
  logger.setReporters([{ log }]).wrapConsole();
  logUncaughtErrors();
  // A log that nobody reads any more is no fault to log.
  process.stderr.on("error", () => {});
}
