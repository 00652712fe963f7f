// A sandbox's files. A path is absolute, under `~/`, or relative to the workspace.

import * as v from "valibot";
import { Text } from "../base/validate.ts";
import type { Parsed, Routes } from "./route.ts";
import { wholeNumber, wrapped } from "./schemas.ts";

/** The most that one read returns, and the largest file that is edited or searched. */
export const MAX_FILE_BYTES: number = 16 * 2 ** 20;
export const MAX_LISTED = 10_000;

const Encoding = v.optional(v.picklist(["utf8", "base64"]), "utf8");

const FILE_REQUESTS = {
  read: v.object({
    path: Text,
    encoding: Encoding,
    offset: v.optional(wholeNumber(0), 0),
    length: v.optional(wholeNumber(0, MAX_FILE_BYTES)),
  }),
  write: v.object({
    path: Text,
    content: v.string(),
    encoding: Encoding,
    mode: v.optional(wholeNumber(0, 0o7777)),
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

const FileEntry = v.object({
  name: v.string(),
  type: v.picklist(["file", "directory", "symlink", "other"]),
  size: v.number(),
});
export type FileEntry = v.InferOutput<typeof FileEntry>;

const SearchMatch = v.object({ path: v.string(), line: v.number(), text: v.string() });
export type SearchMatch = v.InferOutput<typeof SearchMatch>;

const FILE_REPLIES = {
  read: v.object({ content: v.string(), encoding: Encoding.wrapped, size: v.number() }),
  write: v.object({ path: v.string() }),
  edit: v.object({ path: v.string(), replacements: v.number() }),
  list: v.object({ entries: v.array(FileEntry), total: v.number() }),
  /** `skipped` counts what was too large or could not be read. */
  search: v.object({ matches: v.array(SearchMatch), truncated: v.boolean(), skipped: v.number() }),
};
export type FileReplies = Parsed<typeof FILE_REPLIES>;

const fileRoute = <Action extends FileAction>(action: Action, summary: string) => ({
  summary,
  body: FILE_REQUESTS[action],
  reply: wrapped(FILE_REPLIES[action]),
});

export const FILE_ROUTES = {
  "GET /v1/sandboxes/{id}/runtime/fs/list/{path}": { summary: "List a folder", reply: wrapped(FILE_REPLIES.list) },
  "POST /v1/sandboxes/{id}/runtime/files/read": fileRoute("read", "Read a file"),
  "POST /v1/sandboxes/{id}/runtime/files/write": fileRoute("write", "Write a file"),
  "POST /v1/sandboxes/{id}/runtime/files/edit": fileRoute("edit", "Replace text in a file"),
  "POST /v1/sandboxes/{id}/runtime/files/list": fileRoute("list", "List a folder"),
  "POST /v1/sandboxes/{id}/runtime/files/search": fileRoute("search", "Search files"),
} satisfies Routes;
