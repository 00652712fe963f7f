import type { TerminalSize } from "../channel/protocol.ts";
import type { Child, Launch } from "./stdio.ts";

/** Bun cannot pause a terminal, so a flood that outruns the engine by this much loses its oldest part. */
const MAX_BACKLOG_BYTES = 4 * 1024 * 1024;

/** Starts a process in a session of its own, with a new pseudo-terminal as its controlling terminal. */
export function spawnOnTerminal({ argv, cwd, env }: Launch, size: TerminalSize): Child {
  let backlog: Uint8Array[] = [];
  let backlogBytes = 0;
  let open = true;
  let changed = Promise.withResolvers<void>();
  const data = (_terminal: Bun.Terminal, bytes: Uint8Array): void => {
    backlog.push(bytes.slice());
    backlogBytes += bytes.length;
    while (backlogBytes > MAX_BACKLOG_BYTES) backlogBytes -= backlog.shift()?.length ?? 0;
    changed.resolve();
  };
  const exit = (): void => {
    open = false;
    changed.resolve();
  };
  const child = Bun.spawn(argv, { cwd, env, terminal: { ...size, data, exit } });
  const terminal = child.terminal as Bun.Terminal;

  async function* output(): AsyncGenerator<Uint8Array> {
    while (open || backlog.length > 0) {
      if (backlog.length === 0) await changed.promise;
      const bytes = Buffer.concat(backlog);
      [backlog, backlogBytes, changed] = [[], 0, Promise.withResolvers<void>()];
      yield bytes;
    }
  }

  return {
    pid: child.pid,
    exited: child.exited,
    stdout: output(),
    stderr: new Blob([]).stream(),
    stdin: { write: async (bytes) => void terminal.write(bytes), end: async () => terminal.close() },
    resize: ({ cols, rows }) => void (terminal.closed || terminal.resize(cols, rows)),
  };
}
