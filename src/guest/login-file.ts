// A login's file, in the sandbox only while the engine holds the stream open.
import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import type { Layout, LoginFile, SyncLoginFile } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";

const POLL_MS = 25;
const MAX_BYTES = 128 * 1024;

/** Holds a note of each login file's path, so that the next guest can remove them if this one is killed. */
const notesFolder = ({ home }: Layout): string => join(home, ".tangle", "lent");

export function removeLoginFiles(layout: Layout): void {
  const folder = notesFolder(layout);
  try {
    for (const note of readdirSync(folder)) rmSync(readFileSync(join(folder, note), "utf8"), { force: true });
    rmSync(folder, { recursive: true });
  } catch {
    // There were no login files, or the agent has damaged the notes.
  }
}

function readSmall(path: string): string | undefined {
  try {
    const stats = statSync(path);
    return stats.isFile() && stats.size <= MAX_BYTES ? readFileSync(path, "utf8") : undefined;
  } catch {
    return undefined;
  }
}

/** The content lives in memory, which goes with the sandbox however that ends; `path` is a link to it. */
export async function syncLoginFile({ path, content }: SyncLoginFile, stream: Stream, layout: Layout): Promise<void> {
  const id = `tangle-${crypto.randomUUID()}`;
  // A folder, because agents keep a lock beside the real file.
  const folder = join(existsSync("/dev/shm") ? "/dev/shm" : tmpdir(), id);
  const inMemory = join(folder, basename(path));
  const note = join(notesFolder(layout), id);
  let held: LoginFile = { version: 0, content };

  function place(): void {
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    writeFileSync(`${inMemory}.new`, held.content, { mode: 0o600 });
    renameSync(`${inMemory}.new`, inMemory);
    mkdirSync(dirname(path), { recursive: true });
    symlinkSync(inMemory, `${path}.${id}`);
    renameSync(`${path}.${id}`, path);
  }

  async function report(): Promise<void> {
    const now = readSmall(path);
    if (!now) return;
    const changed = now !== held.content;
    held = { ...held, content: now };
    // An agent that saves by renaming has put a file on the disk in place of the link.
    if (!lstatSync(path).isSymbolicLink()) place();
    if (changed) await stream.send(held);
  }

  const poll = setInterval(() => report().catch(() => {}), POLL_MS);
  const remove = (): void => {
    clearInterval(poll);
    for (const file of [folder, path, note]) rmSync(file, { force: true, recursive: true });
  };
  process.on("exit", remove);
  try {
    mkdirSync(dirname(note), { recursive: true });
    writeFileSync(note, path);
    place();
    await stream.send(held);
    for (let packet = await stream.next(); packet?.kind === "message"; packet = await stream.next()) {
      held = packet.value as LoginFile;
      place();
    }
    await report();
  } finally {
    process.off("exit", remove);
    remove();
  }
}
