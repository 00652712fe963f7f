// An agent's conversation, saved with a checkpoint. Its tar came from a sandbox, so it is only ever unpacked in one.
import { createWriteStream, existsSync, linkSync, mkdirSync } from "node:fs";
import { mkdir } from "node:fs/promises";
import { dirname, join, posix } from "node:path";
import { pipeline } from "node:stream/promises";
import { TangleError } from "../../base/errors.ts";
import type { Context } from "../../engine/engine.ts";
import type { Guest } from "../../engine/sandboxes/guest.ts";
import { newId, type SandboxRecord, type SessionRecord } from "../../engine/store/store.ts";
import { sessionFolder } from "../../engine/turns/agent-setup.ts";
import { namesIn } from "../../workspace/tree/walk.ts";
import { runFolder } from "../records.ts";

const MAX_BYTES = 1024 ** 3;

interface Place {
  runId: string;
  sandbox: SandboxRecord;
  guest: Guest;
}

export const conversationFolder = (home: string, runId: string): string =>
  join(runFolder(home, runId), "conversations");

/** Gives a run its own links to saved conversations, so that they outlive the run that had them. */
export function shareConversations(from: string, to: string): void {
  for (const name of namesIn(from, "")) {
    mkdirSync(to, { recursive: true, mode: 0o700 });
    if (!existsSync(join(to, name))) linkSync(join(from, name), join(to, name));
  }
}

async function* limited(bytes: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  let size = 0;
  for await (const chunk of bytes) {
    size += chunk.length;
    if (size > MAX_BYTES) throw new TangleError("LIMIT_EXCEEDED", "The agent's conversation is over 1 GiB");
    yield chunk;
  }
}

export async function saveConversation(
  { store, home, signal }: Context,
  { runId, sandbox, guest }: Place,
  sessionId: string,
): Promise<string> {
  const session = store.sessions.get(`${sandbox.id}/${sessionId}`);
  if (!session) throw new TangleError("NOT_FOUND", `Sandbox ${sandbox.name} has no session ${sessionId}`);
  const id = newId("cnv");
  const path = join(conversationFolder(home, runId), id);
  await mkdir(dirname(path), { recursive: true, mode: 0o700 });
  await guest.ask({ op: "pack-home", path: sessionFolder(sessionId) }, signal, (stream) =>
    pipeline(limited(stream.bytes()), createWriteStream(`${path}.tar`)),
  );
  await Bun.write(`${path}.json`, JSON.stringify(session));
  return id;
}

export async function restoreConversation(
  { store, home, signal }: Context,
  { runId, sandbox, guest }: Place,
  id: string,
): Promise<void> {
  const path = join(conversationFolder(home, runId), id);
  if (!/^cnv_\w+$/.test(id) || !(await Bun.file(`${path}.json`).exists()))
    throw new TangleError("NOT_FOUND", `Run ${runId} has no conversation ${id}`);
  const session: SessionRecord = await Bun.file(`${path}.json`).json();
  const clear = [posix.join(guest.layout.home, sessionFolder(session.sessionId))];
  await guest.ask({ op: "place-profile", clear }, signal, (stream) => stream.message());
  await guest.feed({ op: "unpack", into: "home" }, Bun.file(`${path}.tar`).stream(), signal);
  store.sessions.put({ ...session, id: `${sandbox.id}/${session.sessionId}`, sandboxId: sandbox.id });
}
