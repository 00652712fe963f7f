// Starting a process on sockets, on pipes or on a pseudo-terminal.
import { closeSync, constants, mkdtempSync, openSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Spawn, TerminalSize } from "../channel/protocol.ts";

export interface Child {
  pid: number;
  exited: Promise<number>;
  stdin?: { write(bytes: Uint8Array): Promise<void>; end(): Promise<unknown> };
  stdout: AsyncIterable<Uint8Array>;
  stderr: AsyncIterable<Uint8Array>;
  resize?(size: TerminalSize): void;
}

type Launch = Pick<Spawn, "argv" | "cwd" | "env" | "stdin">;

const { O_RDONLY, O_WRONLY, O_NONBLOCK } = constants;

function writer(sink: Bun.FileSink, afterEnd?: () => void): Child["stdin"] {
  return {
    async write(bytes) {
      await sink.write(bytes);
      await sink.flush();
    },
    end: () => Promise.try(() => sink.end()).finally(afterEnd),
  };
}

async function* readAndClose(fd: number): AsyncGenerator<Uint8Array> {
  try {
    yield* Bun.file(fd).stream();
  } finally {
    closeSync(fd);
  }
}

/** Starts a process in a session of its own, on the socket pairs that Bun gives it. */
export function spawnOnSockets({ argv, cwd, env, stdin }: Launch): Child {
  const child = Bun.spawn(argv, { cwd, env, detached: true, stdio: [stdin ? "pipe" : "ignore", "pipe", "pipe"] });
  const { pid, exited, stdout, stderr } = child;
  return { pid, exited, stdout, stderr, stdin: child.stdin ? writer(child.stdin) : undefined };
}

interface Pipes {
  /** Our ends, which do not block, as stdin, stdout and stderr. */
  ours: [number, number, number];
  theirs: [number, number, number];
}

async function makePipes(): Promise<Pipes> {
  const folder = mkdtempSync(join(tmpdir(), "tangle-"));
  try {
    const [input, output, errors] = ["0", "1", "2"].map((name) => join(folder, name)) as [string, string, string];
    await Bun.spawn(["mkfifo", input, output, errors], { stdio: ["ignore", "ignore", "ignore"] }).exited;
    // Opening a FIFO waits for its other end, so a reader that does not wait comes first.
    const firstReader = openSync(input, O_RDONLY | O_NONBLOCK);
    const ours: Pipes["ours"] = [
      openSync(input, O_WRONLY | O_NONBLOCK),
      openSync(output, O_RDONLY | O_NONBLOCK),
      openSync(errors, O_RDONLY | O_NONBLOCK),
    ];
    const theirs: Pipes["theirs"] = [openSync(input, O_RDONLY), openSync(output, O_WRONLY), openSync(errors, O_WRONLY)];
    closeSync(firstReader);
    return { ours, theirs };
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

/** As `spawnOnSockets`, on real pipes where they can be made: `echo > /dev/stderr` fails on a socket. */
export async function spawnOnPipes(launch: Launch): Promise<Child> {
  const pipes = await makePipes().catch(() => undefined);
  if (!pipes) return spawnOnSockets(launch);
  const { argv, cwd, env, stdin } = launch;
  const [input, output, errors] = pipes.ours;
  try {
    const stdio = [stdin ? pipes.theirs[0] : "ignore", pipes.theirs[1], pipes.theirs[2]] as const;
    const { pid, exited } = Bun.spawn(argv, { cwd, env, detached: true, stdio: [...stdio] });
    if (!stdin) closeSync(input);
    return {
      pid,
      exited,
      stdin: stdin ? writer(Bun.file(input).writer(), () => closeSync(input)) : undefined,
      stdout: readAndClose(output),
      stderr: readAndClose(errors),
    };
  } catch (error) {
    pipes.ours.forEach(closeSync);
    throw error;
  } finally {
    pipes.theirs.forEach(closeSync);
  }
}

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
