import { readUserStream } from "../../formats/user-file.ts";

export function readStdin(name: string, limitBytes: number, signal: AbortSignal): Promise<string> {
  return new Promise((resolve, reject) => {
    signal.addEventListener("abort", () => reject(signal.reason));
    readUserStream(Bun.stdin.stream(), name, limitBytes).then(resolve, reject);
  });
}
