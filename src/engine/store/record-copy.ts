// A sandbox's folder holds a copy of its record, so that it can be used again without the database that knew it.
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { tryRead } from "../../base/try-read.ts";
import { fileIdentity } from "./damage.ts";
import type { SandboxRecord } from "./store.ts";

export const RECORD_COPY = "record.json";

interface RecordCopy {
  /** The home that the sandbox belongs to. A copy of that home has the folder too. */
  home: string;
  record: SandboxRecord;
}

export const sandboxFolder = (home: string, id: string): string => join(home, "sandboxes", id);

export const snapshotFolder = (home: string, id: string): string => join(home, "saved", id);

export function writeRecordCopy(home: string, copy: RecordCopy): void {
  const path = join(sandboxFolder(home, copy.record.id), RECORD_COPY);
  writeFileSync(`${path}.partial`, JSON.stringify(copy), { mode: 0o600 });
  renameSync(`${path}.partial`, path);
}

export function readRecordCopy(folder: string): RecordCopy | undefined {
  return tryRead(() => {
    const copy: RecordCopy = JSON.parse(readFileSync(join(folder, RECORD_COPY), "utf8"));
    return copy.record.id === basename(folder) && copy.record.template.snapshot.layers ? copy : undefined;
  });
}

/** The home that `home` was copied from, for as long as that one has this sandbox too. */
export function originalHome(home: string, id: string): string | undefined {
  const owner = readRecordCopy(sandboxFolder(home, id))?.home ?? home;
  const theirs = fileIdentity(sandboxFolder(owner, id));
  return theirs && theirs !== fileIdentity(sandboxFolder(home, id)) ? owner : undefined;
}
