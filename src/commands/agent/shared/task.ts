// What a prompt's agent is asked: the user's words, an issue or a review, and images.
import type { Topic } from "../../../api/about.ts";
import type { Image } from "../../../api/prompt.ts";
import { messageOf, TangleError } from "../../../base/errors.ts";
import { IMAGE_TYPES, LIMITS } from "../../../base/names.ts";
import { promptText } from "../../../cli/ask.ts";
import { type FlagValues, flag } from "../../../cli/flags.ts";
import { status } from "../../../cli/progress.ts";
import { resolveUserPath, tooLarge } from "../../../formats/user-file.ts";
import { ISSUE_FLAG, readIssue, withOwnWords } from "../../shared/issue.ts";

export const TASK_FLAGS = {
  issue: { ...ISSUE_FLAG, conflicts: ["fromPr"] },
  fromPr: flag.string("number|url", "Start from this pull request's branch, and answer its review and failed checks", {
    conflicts: ["box", "continue", "session"],
  }),
  image: flag.string("file", "Attach a PNG, JPEG, GIF or WebP image", { repeatable: true }),
};

/** In the order of IMAGE_TYPES. A provider refuses an image whose type is not what its name says. */
const SIGNATURES = [/^.PNG/s, /^\xff\xd8\xff/, /^GIF8/, /^RIFF.{4}WEBP/s];

async function readImage(typed: string): Promise<Image> {
  const path = resolveUserPath(typed);
  const reading = Bun.file(path)
    .slice(0, LIMITS.imageBytes + 1)
    .bytes();
  const bytes = await reading.catch((thrown) => {
    throw new TangleError("FILE_INVALID", `Cannot read ${path}`, { cause: messageOf(thrown) });
  });
  if (bytes.length > LIMITS.imageBytes) throw tooLarge(path, LIMITS.imageBytes);
  const mediaType =
    IMAGE_TYPES[SIGNATURES.findIndex((start) => start.test(String.fromCharCode(...bytes.subarray(0, 12))))];
  if (!mediaType) throw new TangleError("FILE_INVALID", `${path} is not a PNG, JPEG, GIF or WebP image`);
  return { mediaType, data: bytes.toBase64() };
}

export interface PromptTask {
  text: string;
  topic?: Topic;
  images?: Image[];
  /** The commit to start from, in place of the user's files. */
  ref?: string;
}

export async function readTask(
  argument: string | undefined,
  { issue, fromPr, image, from }: FlagValues<typeof TASK_FLAGS> & { from?: string },
  signal: AbortSignal,
): Promise<PromptTask> {
  const typed = argument === undefined ? undefined : await promptText(argument, signal);
  const images = image.length > 0 ? await Promise.all(image.map(readImage)) : undefined;
  if (issue) {
    const task = await readIssue(issue, from, signal);
    return { text: withOwnWords(task, typed), topic: task.topic, images };
  }
  if (!fromPr) return { text: typed ?? "", images };
  const { reviewTask } = await import("../../../forge/tasks.ts");
  const task = await reviewTask({ cwd: resolveUserPath(from ?? "."), signal }, fromPr, Boolean(typed));
  status.info(task.label);
  const topic = typed ? { ...task.topic, title: typed.slice(0, 1000) } : task.topic;
  return { text: withOwnWords(task, typed), topic, images, ref: task.commit };
}
