/** As the job of a `kill`: all that has started in an isolated sandbox. The guest answers with a `LeftBehind`. */
export const EVERY_PROCESS = "*";

export interface LeftBehind {
  /** The names of the processes that were ended. */
  ended: string[];
  /** With `unlessServing`, the TCP ports that they listen on. If there is one, nothing was ended. */
  ports: number[];
}
