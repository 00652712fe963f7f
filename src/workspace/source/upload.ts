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

/** A secret that stayed on the user's machine. `ignored` keeps a file that the agent makes there out of the diff. */
const Withheld = v.object({
  path: textThat((path) => !isUnsafePath(path) && !path.includes("\0"), "a path inside the source"),
  ignored: v.boolean(),
});
export type Withheld = v.InferOutput<typeof Withheld>;

export const UploadManifest = v.object({
  /** Which of the files `--include` brought. */
  included: v.array(v.string()),
  withheld: v.optional(v.array(Withheld)),
  repository: v.optional(
    v.object({
      format: v.picklist(["sha1", "sha256"]),
      prefix: textThat(isSafePrefix, "a folder inside the repository"),
      head: v.optional(CommitId),
      branch: v.optional(textThat((ref) => isRefUnder("refs/heads/", ref), "a branch")),
      tags: v.array(textThat(isTagLine, "an id and a tag")),
      shallow: v.array(CommitId),
    }),
  ),
});
export type UploadManifest = v.InferOutput<typeof UploadManifest>;
