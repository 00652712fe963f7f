// A sandbox's files. A path is absolute, under `~/`, or relative to the workspace.

import * as v from "valibot";
import { Text } from "../base/validate.ts";
import type { Parsed, Routes } from "./route.ts";
import { TimeoutMs } from "./sandbox.ts";
import { matching, QuerySwitch, Success, wholeNumber, wrapped } from "./schemas.ts";

/** The most that one read returns, and the largest file that is edited or searched. */
export const MAX_FILE_BYTES: number = 16 * 2 ** 20;
export const MAX_LISTED = 10_000;
export const MAX_PART_BYTES: number = 16 * 2 ** 20;

const Encoding = v.optional(v.picklist(["utf8", "base64"]), "utf8");

const Sha256 = matching({ pattern: /^[\da-f]{64}$/, expected: "a SHA-256 in lower-case hex" });
const AtPath = v.object({ path: Text });
const Recursive = v.object({ path: Text, recursive: v.boolean() });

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
    /** Write only if the file's content still has this hash. */
    expectedHash: v.optional(Sha256),
  }),
  edit: v.object({ path: Text, oldText: Text, newText: v.string(), replaceAll: v.optional(v.boolean()) }),
  list: v.object({ path: v.optional(Text, ".") }),
  search: v.object({
    pattern: Text,
    path: v.optional(Text, "."),
    /** One that starts with `!` leaves files out. */
    glob: v.optional(v.union([Text, v.array(Text)])),
    literal: v.optional(v.boolean()),
    ignoreCase: v.optional(v.boolean()),
    maxResults: v.optional(wholeNumber(1, MAX_LISTED), MAX_LISTED),
    timeoutMs: v.optional(TimeoutMs, 60_000),
  }),
  stat: AtPath,
  exists: AtPath,
  remove: Recursive,
  mkdir: Recursive,
};

export type FileAction = keyof typeof FILE_REQUESTS;
export type FileInput<Action extends FileAction> = v.InferInput<(typeof FILE_REQUESTS)[Action]>;
export type FileRequest<Action extends FileAction> = v.InferOutput<(typeof FILE_REQUESTS)[Action]>;

/** A link is described as itself, and not as what it leads to. */
const FileEntry = v.object({
  name: v.string(),
  path: v.string(),
  type: v.picklist(["file", "directory", "symlink", "other"]),
  size: v.number(),
  isDir: v.boolean(),
  isFile: v.boolean(),
  isSymlink: v.boolean(),
  /** The permission bits. */
  mode: v.number(),
  /** By number. */
  owner: v.string(),
  group: v.string(),
  modTime: v.string(),
  accessTime: v.string(),
  /** Of a link: the real path that it leads to, if that exists. */
  target: v.optional(v.string()),
});
export type FileEntry = v.InferOutput<typeof FileEntry>;

const SearchMatch = v.object({ path: v.string(), line: v.number(), column: v.number(), text: v.string() });

const FILE_REPLIES = {
  /** `hash` comes with a whole file. */
  read: v.object({ content: v.string(), encoding: Encoding.wrapped, size: v.number(), hash: v.optional(Sha256) }),
  write: v.object({ path: v.string() }),
  edit: v.object({ path: v.string(), replacements: v.number() }),
  list: v.object({ entries: v.array(FileEntry), total: v.number() }),
  /** `skipped` counts what was too large or could not be read. */
  search: v.object({ matches: v.array(SearchMatch), truncated: v.boolean(), skipped: v.number() }),
  stat: FileEntry,
  exists: v.object({ path: v.string(), exists: v.boolean() }),
  remove: v.object({ path: v.string(), deleted: v.literal(true) }),
  mkdir: v.object({ path: v.string(), created: v.literal(true) }),
};
export type FileReplies = Parsed<typeof FILE_REPLIES>;

const fileRoute = <Action extends FileAction>(action: Action, summary: string) => ({
  summary,
  body: FILE_REQUESTS[action],
  reply: wrapped(FILE_REPLIES[action]),
});

const UploadCommit = v.object({ totalBytes: v.optional(wholeNumber(0)), sha256: v.optional(Sha256) });
export type UploadCommit = v.InferOutput<typeof UploadCommit>;

const UploadRequest = v.object({
  path: Text,
  ...UploadCommit.entries,
  mode: v.optional(wholeNumber(0, 0o777)),
  /** Ours: the file's name, if `path` turns out to be a folder. */
  name: v.optional(v.pipe(Text, v.excludes("/"))),
  /** Ours: the bytes are a tar, to unpack into the folder `path`. */
  archive: v.optional(v.boolean()),
});
export type UploadRequest = v.InferOutput<typeof UploadRequest>;

export const Uploaded = v.object({ path: v.string(), size: v.number(), sha256: v.string() });
export type Uploaded = v.InferOutput<typeof Uploaded>;

export const FILE_ROUTES = {
  "POST /v1/sandboxes/{id}/runtime/fs/upload-session": {
    summary: "Begin an upload",
    body: UploadRequest,
    reply: wrapped(v.object({ uploadId: v.string(), maxPartBytes: v.number() })),
  },
  "PUT /v1/sandboxes/{id}/runtime/fs/upload-session/{uploadId}/parts/{n}": {
    summary: "Send an upload's next part, counting from 0 or 1",
    body: "application/octet-stream",
    reply: Success,
  },
  "POST /v1/sandboxes/{id}/runtime/fs/upload-session/{uploadId}/commit": {
    summary: "Check an upload and put it in place",
    body: UploadCommit,
    reply: wrapped(Uploaded),
  },
  "DELETE /v1/sandboxes/{id}/runtime/fs/upload-session/{uploadId}": { summary: "Abandon an upload", reply: Success },
  "GET /v1/sandboxes/{id}/runtime/fs/download/{path}": {
    summary: "Download a file, or with `archive` a folder as a tar",
    query: { archive: QuerySwitch },
    reply: "application/octet-stream",
  },
  "GET /v1/sandboxes/{id}/runtime/fs/stat/{path}": { summary: "Describe a file", reply: wrapped(FILE_REPLIES.stat) },
  "GET /v1/sandboxes/{id}/runtime/fs/exists/{path}": {
    summary: "Say whether a path exists",
    reply: wrapped(FILE_REPLIES.exists),
  },
  "POST /v1/sandboxes/{id}/runtime/fs/mkdir/{path}": {
    summary: "Make a folder",
    query: { recursive: QuerySwitch },
    reply: wrapped(FILE_REPLIES.mkdir),
  },
  "DELETE /v1/sandboxes/{id}/runtime/fs/{path}": {
    summary: "Remove a file or folder",
    query: { recursive: QuerySwitch },
    reply: wrapped(FILE_REPLIES.remove),
  },
  "POST /v1/sandboxes/{id}/runtime/search": {
    summary: "Search files",
    body: FILE_REQUESTS.search,
    reply: FILE_REPLIES.search,
  },
  "GET /v1/sandboxes/{id}/runtime/fs/list/{path}": { summary: "List a folder", reply: wrapped(FILE_REPLIES.list) },
  "POST /v1/sandboxes/{id}/runtime/files/read": fileRoute("read", "Read a file"),
  "POST /v1/sandboxes/{id}/runtime/files/write": fileRoute("write", "Write a file"),
  "POST /v1/sandboxes/{id}/runtime/files/edit": fileRoute("edit", "Replace text in a file"),
  "POST /v1/sandboxes/{id}/runtime/files/list": fileRoute("list", "List a folder"),
  "POST /v1/sandboxes/{id}/runtime/files/search": fileRoute("search", "Search files"),
} satisfies Routes;
