// A diff that holds one of its sandbox's secrets is refused, wherever in its history that is.
import { TangleError } from "../../base/errors.ts";
import { formsOf, MASK } from "../../base/mask.ts";
import { asLines, type Git, gitOutput, ignoreGitError, linesOf, runGit } from "../../workspace/git/run.ts";
import { namePaths } from "../../workspace/tree/paths.ts";

/** A shorter value turns up by chance. */
const MIN_LENGTH = 8;

const bytesOf = (values: string[]): Buffer[] => formsOf(values).map((form) => Buffer.from(form));

async function holds(output: AsyncIterable<Uint8Array>, forms: Buffer[]): Promise<boolean> {
  const overlap = Math.max(...forms.map(({ length }) => length));
  let seen = Buffer.of();
  for await (const bytes of output) {
    seen = Buffer.concat([seen.subarray(-overlap), bytes]);
    if (forms.some((form) => seen.includes(form))) return true;
  }
  return false;
}

export async function holdsSecret(bytes: AsyncIterable<Uint8Array>, secrets: Record<string, string>): Promise<boolean> {
  const forms = bytesOf(Object.values(secrets).filter(({ length }) => length >= MIN_LENGTH));
  return forms.length > 0 && holds(bytes, forms);
}

export async function refuseSecretsIn(
  git: Git,
  base: string,
  result: string,
  secrets: Record<string, string>,
): Promise<void> {
  const sought = Object.entries(secrets).filter(([, { length }]) => length >= MIN_LENGTH);
  if (sought.length === 0 || result === base) return;
  const added = linesOf(await runGit(git, ["rev-list", "--objects", result, `^${base}`, "--"])).map((line) => {
    const [id = "", path] = line.split(/ (.*)/);
    return { id, path };
  });
  const contents = (objects: { id: string }[]) =>
    gitOutput(git, ["cat-file", "--batch"], asLines(objects.map(({ id }) => id)));
  for (const [name, value] of sought) {
    const forms = bytesOf([value]);
    async function search(objects: typeof added): Promise<string[]> {
      if (!(await holds(contents(objects), forms))) return [];
      const half = Math.floor(objects.length / 2);
      if (half > 0) return [...(await search(objects.slice(0, half))), ...(await search(objects.slice(half)))];
      const path = objects[0]?.path;
      const wasThere =
        path && (await holds(gitOutput(git, ["cat-file", "blob", `${base}:${path}`]), forms).catch(ignoreGitError));
      return wasThere
        ? []
        : [path?.replaceAll(value, MASK) || (path === undefined ? "a commit's message" : "a file's name")];
    }
    const files = [...new Set(await search(added))];
    if (files.length === 0) continue;
    throw new TangleError("UNSAFE_CHANGE", `The changes were refused, because they hold the secret ${name}`, {
      cause: `it is in ${namePaths(files)}`,
      nextStep: "The work is kept in its sandbox. Take the secret out, of any commit too, with `tangle exec`.",
      details: { secret: name, files },
    });
  }
}
