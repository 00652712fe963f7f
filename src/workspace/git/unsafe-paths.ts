/** A name as a file system that ignores case, accents' form and invisible characters would see it. */
export const fold = (name: string): string =>
  name
    .normalize("NFC")
    .replace(/\p{Cf}/gu, "")
    .toLowerCase();

export const isGitName = (name: string): boolean => /^(\.git|git~1)[. ]*([:\\]|$)/.test(fold(name));

export const isUnsafePath = (path: string): boolean =>
  path.split("/").some((name) => name === "" || name === "." || name === ".." || isGitName(name));
