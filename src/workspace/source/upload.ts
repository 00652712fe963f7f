// PUT /v1/sources/{id} takes a tar of a source, and GET there says whether the host still has it.
import * as v from "valibot";
import { isObjectId } from "../git/repository.ts";
import { isUnsafePath } from "../tree/paths.ts";

/** What the tar holds. */
export const UPLOAD_PARTS = { manifest: "manifest.json", history: "history", files: "files" } as const;

export const folderIdOf = (uploadId: string): string => uploadId.slice(0, uploadId.indexOf("-"));

/** Where a folder lies in its repository: "" or a path that stays inside it, ending in "/". */
export const isSafePrefix = (prefix: unknown): prefix is string =>
  prefix === "" || (typeof prefix === "string" && prefix.endsWith("/") && !isUnsafePath(prefix.slice(0, -1)));

/** A ref becomes a file's name and a line of a file. */
const isRefUnder = (folder: string, ref: string): boolean =>
  ref.startsWith(folder) && !/[\0- \x7f~^:?*[\\]|\.\.|@\{|\/[./]|\.lock(\/|$)|[./]$/.test(ref);

function isTagLine(line: string): boolean {
  const space = line.indexOf(" ");
  return isObjectId(line.slice(0, space)) && isRefUnder("refs/tags/", line.slice(space + 1));
}

const textThat = (holds: (text: string) => boolean, expected: string): v.GenericSchema<string> =>
  v.pipe(v.string(), v.check(holds, `must be ${expected}`));
const CommitId = textThat(isObjectId, "a commit's id");
const SourcePath = textThat((path) => !isUnsafePath(path) && !path.includes("\0"), "a path inside the source");

/** A secret that stayed on the user's machine. `ignored` keeps a file that the agent makes there out of the diff. */
const Withheld = v.object({
  path: SourcePath,
  ignored: v.boolean(),
});
export type Withheld = v.InferOutput<typeof Withheld>;

/** The settings of `core` that decide what git makes of the files on a disk. */
export const COPIED_SETTINGS = [
  "autocrlf",
  "eol",
  "filemode",
  "symlinks",
  "sparsecheckout",
  "sparsecheckoutcone",
] as const;

const Branch = textThat((ref) => isRefUnder("refs/heads/", ref), "a branch");
const AnyBranch = textThat(
  (ref) => ["refs/heads/", "refs/remotes/"].some((folder) => isRefUnder(folder, ref)),
  "a branch",
);

/** What is known of a repository on both sides of an upload. */
const SharedFacts = v.object({
  /** Absent before the first commit. */
  head: v.optional(CommitId),
  /** The full name of the branch; absent when HEAD is detached. */
  branch: v.optional(Branch),
  /** The default and upstream branches. `target` is what a symbolic one stands for. */
  branches: v.optional(v.array(v.object({ id: CommitId, name: AnyBranch, target: v.optional(AnyBranch) }))),
  tracking: v.optional(
    v.array(
      v.object({
        name: Branch,
        remote: textThat((name) => /^[^\0- \x7f]+$/.test(name), "a remote"),
        remoteRef: textThat((ref) => isRefUnder("refs/", ref), "a ref"),
      }),
    ),
  ),
  tags: v.array(textThat(isTagLine, "an id and a tag")),
  shallow: v.array(CommitId),
  isPartial: v.optional(v.boolean()),
  settings: v.optional(
    v.record(
      v.picklist(COPIED_SETTINGS),
      textThat((value) => /^\w+$/.test(value), "a word"),
    ),
  ),
});
export type SharedFacts = v.InferOutput<typeof SharedFacts>;

export const UploadManifest = v.object({
  /** Which of the files `--include` brought. */
  included: v.array(v.string()),
  withheld: v.optional(v.array(Withheld)),
  workdir: v.optional(SourcePath),
  absent: v.optional(v.array(SourcePath)),
  emptySubmodules: v.optional(v.array(SourcePath)),
  repository: v.optional(
    v.object({
      format: v.picklist(["sha1", "sha256"]),
      prefix: textThat(isSafePrefix, "a folder inside the repository"),
      ...SharedFacts.entries,
    }),
  ),
});
export type UploadManifest = v.InferOutput<typeof UploadManifest>;
