// Where the engine reports a fault that no request is waiting to hear of. A team's server replaces the reporter.
import { createConsola } from "consola/core";

export const logger = createConsola({
  throttle: 0,
  reporters: [{ log: ({ date, type, args }) => console.error(date.toISOString(), type, ...args) }],
});

/** One request's fault must not end everybody's turns. */
export function logUncaughtErrors(): void {
  process.on("unhandledRejection", (error) => logger.error(error));
  process.on("uncaughtException", (error) => logger.error(error));
}
