/** As the job of a `kill`: all that has started in an isolated sandbox. The guest answers with their names. */
export const EVERY_PROCESS = "*";
