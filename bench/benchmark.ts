import type { World } from "../test/support/world.ts";

export interface Row {
  what: string;
  ours: string;
  against?: string;
  result: string;
  /** Absent for a figure that is only there for context. */
  target?: { text: string; met: boolean };
}

export interface RunOptions {
  env?: Record<string, string>;
  stdin?: string;
  /** In place of pipes. */
  terminal?: Bun.Terminal;
}

export interface Bench {
  world: World;
  /** A copy of the sample repository. */
  repository: string;
  /** Runs a command in the repository, and throws unless it succeeds. */
  run(argv: string[], options?: RunOptions): Promise<void>;
  tangle(...args: string[]): Promise<void>;
}

/** Each group gets a world of its own. */
export type Group = (bench: Bench) => AsyncIterable<Row>;
