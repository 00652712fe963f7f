// What a runner's own report says about which files are tests, where their names would mislead.

export type Reported = readonly { file: string; name: string }[];

/** Names that products give to folders of their own code too. */
const DOUBTFUL_FOLDER =
  /^(?!(?:.*\/)?(?:tests?|e2e|__tests__)\/)(.+\/(?:specs?|fixtures)\/).*\.(?:py|[cm]?[jt]sx?|go|rs|java)$/;

/** A runner may give paths from a folder inside the project. */
const testsIn = (reported: Reported, path: string): Reported =>
  reported.filter(({ file }) => file !== "" && `/${path}`.endsWith(`/${file}`));

export const isReported = (reported: Reported, path: string): boolean => testsIn(reported, path).length > 0;

/** False for source that has doctests or tests of its own at its end. */
export function holdsOnlyTests(reported: Reported, path: string, text: string): boolean {
  if (/\.[cm]?[jt]sx?$/.test(path)) return !/^export\b|\bexports\b/m.test(text);
  const defines = ({ name }: Reported[number]): boolean => text.includes(`def ${name.replace(/\[.*|^.*? > /g, "")}(`);
  return path.endsWith(".py") && testsIn(reported, path).some(defines);
}

/** Code in a folder such as `app/spec`, from which the runner took no test. */
export function isProductCode(reported: Reported, path: string): boolean {
  const folder = DOUBTFUL_FOLDER.exec(path)?.[1];
  const name = `/${folder?.split("/").at(-2)}/`;
  return folder !== undefined && reported.length > 0 && !reported.some(({ file }) => `/${file}`.includes(name));
}
