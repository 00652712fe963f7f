// A login's file, in the sandbox only while the engine holds the stream open.

import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { tryRead } from "../base/try-read.ts";
import type { Layout, LoginFile, SyncLoginFile } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";

const POLL_MS = 25;
const MAX_BYTES = 128 * 1024;

/** Holds a note of each login file's path, so that the next guest can remove them if this one is killed. */
const notesFolder = ({ home }: Layout): string => join(home, ".tangle", "lent");

export function removeLoginFiles(layout: Layout): void {
  const folder = notesFolder(layout);
  try {
    for (const note of fs.readdirSync(folder)) fs.rmSync(fs.readFileSync(join(folder, note), "utf8"), { force: true });
    fs.rmSync(folder, { recursive: true });
  } catch {
    // There were no login files, or the agent has damaged the notes.
  }
}

function readSmall(path: string): string | undefined {
  const stats = fs.statSync(path);
  return stats.isFile() && stats.size <= MAX_BYTES ? fs.readFileSync(path, "utf8") : undefined;
}

/** The content lives in memory, which goes with the sandbox however that ends; `path` is a link to it. */
export async function syncLoginFile({ path, content }: SyncLoginFile, stream: Stream, layout: Layout): Promise<void> {
  const id = `tangle-${crypto.randomUUID()}`;
  // A folder, because agents keep a lock beside the real file.
  const folder = join(fs.existsSync("/dev/shm") ? "/dev/shm" : tmpdir(), id);
  const inMemory = join(folder, basename(path));
  const note = join(notesFolder(layout), id);
  let held: LoginFile = { version: 0, content };

  function place(): void {
    fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
    fs.writeFileSync(`${inMemory}.new`, held.content, { mode: 0o600 });
    fs.renameSync(`${inMemory}.new`, inMemory);
    fs.mkdirSync(dirname(path), { recursive: true });
    fs.symlinkSync(inMemory, `${path}.${id}`);
    fs.renameSync(`${path}.${id}`, path);
  }

  async function report(): Promise<void> {
    const now = tryRead(() => readSmall(path));
    if (!now) return;
    const changed = now !== held.content;
    held = { ...held, content: now };
    // An agent that saves by renaming has put a file on the disk in place of the link.
    if (!fs.lstatSync(path).isSymbolicLink()) place();
    if (changed) await stream.send(held);
  }

  const poll = setInterval(() => report().catch(() => {}), POLL_MS);
  const remove = (): void => {
    clearInterval(poll);
    for (const file of [folder, path, note]) fs.rmSync(file, { force: true, recursive: true });
  };
  process.on("exit", remove);
  try {
    fs.mkdirSync(dirname(note), { recursive: true });
    fs.writeFileSync(note, path);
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
