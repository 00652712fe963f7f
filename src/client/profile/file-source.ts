import { TangleError } from "../../base/errors.ts";
import { NotText } from "../../formats/user-file.ts";

/** A file or folder, on this machine or on GitHub. */
export interface FileSource {
  /** What errors call it. */
  label: string;
  /** Its whole path, with forward slashes. */
  path: string;
  open(): Promise<Opened>;
}

export type Opened =
  | { kind: "file"; text: string }
  | { kind: "folder"; children: FileSource[] }
  /** `reason` completes "it is …". */
  | { kind: "unusable"; reason: string };

/** Runs a read that decodes text, and tells a binary file from a failure. */
export async function openText(read: () => Promise<string>): Promise<Opened> {
  const text = await read().catch((thrown) => {
    if (!(thrown instanceof NotText)) throw thrown;
  });
  return text === undefined || text.includes("\0") ? { kind: "unusable", reason: "not text" } : { kind: "file", text };
}

export async function textOf(source: FileSource): Promise<string> {
  const opened = await source.open();
  if (opened.kind === "file") return opened.text;
  const cause = `it is ${opened.kind === "folder" ? "a folder" : opened.reason}`;
  throw new TangleError("FILE_INVALID", `Cannot read ${source.label}`, { cause });
}
