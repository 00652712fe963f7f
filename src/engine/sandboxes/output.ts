import type { ExecResult } from "../../api/exec.ts";
import { Tail } from "../../base/tail.ts";
import type { OutputHandler } from "./job.ts";

const BUFFERED_OUTPUT_BYTES = 8 * 1024 * 1024;

/** Keeps the end of each stream, for a reply that is not streamed. */
export function bufferOutput(limitBytes: number = BUFFERED_OUTPUT_BYTES): {
  add: OutputHandler;
  read(): Omit<ExecResult, "exitCode">;
} {
  const [stdout, stderr] = [new Tail(limitBytes), new Tail(limitBytes)];
  return {
    add: (bytes, from) => (from === "stdout" ? stdout : stderr).add(bytes),
    read: () => ({
      stdout: stdout.text(),
      stderr: stderr.text(),
      truncated: stdout.truncated || stderr.truncated || undefined,
    }),
  };
}
