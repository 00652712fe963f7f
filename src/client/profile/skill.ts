import { posix } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { LIMITS } from "../../base/names.ts";
import type { InlineRef } from "../../formats/profile/schema.ts";
import { tooLarge } from "../../formats/user-file.ts";
import { type FileSource, textOf } from "./file-source.ts";

const MAX_FILES = 500;
const isMainFile = (path: string): boolean => /^skill\.md$/i.test(posix.basename(path));

export const withoutExtension = (path: string): string => posix.basename(path).replace(/\.(md|markdown|txt)$/i, "");

/** The ref named `pdf` is that skill's SKILL.md, and `pdf/scripts/x.py` is a further file of it. */
export async function readSkill(
  source: FileSource,
  warn: (message: string) => void,
  givenName?: string,
): Promise<InlineRef[]> {
  const opened = await source.open();
  const name = givenName ?? withoutExtension(isMainFile(source.path) ? posix.dirname(source.path) : source.path);
  if (opened.kind !== "folder")
    return [{ kind: "inline", name, content: await textOf({ ...source, open: async () => opened }) }];

  const main = opened.children.find(({ path }) => isMainFile(path));
  if (!main) {
    throw new TangleError("FILE_INVALID", `${source.label} is not a skill`, {
      cause: "it has no SKILL.md",
      nextStep: "Name the folder of one skill, or a Markdown file.",
    });
  }
  const refs: InlineRef[] = [{ kind: "inline", name, content: await textOf(main) }];
  const pending = opened.children.filter((child) => child !== main);
  let bytes = 0;
  for (const file of pending) {
    if (pending.length > MAX_FILES) {
      throw new TangleError("LIMIT_EXCEEDED", `${source.label} has too many files`, {
        cause: `the limit is ${MAX_FILES}`,
      });
    }
    const found = await file.open();
    if (found.kind === "folder") pending.push(...found.children);
    else if (found.kind === "unusable") warn(`Left ${file.label} out of the skill: it is ${found.reason}`);
    else {
      refs.push({ kind: "inline", name: name + file.path.slice(source.path.length), content: found.text });
      bytes += Buffer.byteLength(found.text);
      if (bytes > LIMITS.profileBytes) throw tooLarge(source.label, LIMITS.profileBytes);
    }
  }
  return refs;
}
