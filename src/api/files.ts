// The bodies of …/runtime/files/* and fs/list. A path is absolute, under `~/`, or relative to the workspace.
import * as v from "valibot";
import { Text } from "./sandbox.ts";

/** The most that one read returns, and the largest file that is edited or searched. */
export const MAX_FILE_BYTES: number = 16 * 2 ** 20;
export const MAX_LISTED = 10_000;

const Count = v.pipe(v.number(), v.safeInteger(), v.minValue(0));
const Encoding = v.optional(v.picklist(["utf8", "base64"]), "utf8");

export const FILE_REQUESTS = {
  read: v.object({
    path: Text,
    encoding: Encoding,
    offset: v.optional(Count, 0),
    length: v.optional(v.pipe(Count, v.maxValue(MAX_FILE_BYTES))),
  }),
  write: v.object({
    path: Text,
    content: v.string(),
    encoding: Encoding,
    mode: v.optional(v.pipe(Count, v.maxValue(0o7777))),
    append: v.optional(v.boolean()),
  }),
  edit: v.object({ path: Text, oldText: Text, newText: v.string(), replaceAll: v.optional(v.boolean()) }),
  list: v.object({ path: v.optional(Text, ".") }),
  search: v.object({
    pattern: Text,
    path: v.optional(Text, "."),
    glob: v.optional(Text),
    literal: v.optional(v.boolean()),
    ignoreCase: v.optional(v.boolean()),
  }),
};

export type FileAction = keyof typeof FILE_REQUESTS;
export type FileInput<Action extends FileAction> = v.InferInput<(typeof FILE_REQUESTS)[Action]>;
export type FileRequest<Action extends FileAction> = v.InferOutput<(typeof FILE_REQUESTS)[Action]>;

export interface FileEntry {
  name: string;
  type: "file" | "directory" | "symlink" | "other";
  size: number;
}

export interface SearchMatch {
  path: string;
  line: number;
  text: string;
}

/** Each is sent as `{success, data}`. */
export interface FileReplies {
  read: { content: string; encoding: "utf8" | "base64"; size: number };
  write: { path: string };
  edit: { path: string; replacements: number };
  list: { entries: FileEntry[]; total: number };
  /** `skipped` counts what was too large or could not be read. */
  search: { matches: SearchMatch[]; truncated: boolean; skipped: number };
}
