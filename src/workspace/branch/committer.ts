// Writes commits as the user's own git would: under their name, and signed if their commits are.
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { CARRIED_TITLE, readCommitText } from "../git/commits.ts";
import { COMMITTER } from "../git/object-store.ts";
import { type FoundRepository, type Repository, withEnv } from "../git/repository.ts";
import { GitError, runGit, tryGit } from "../git/run.ts";
import { shellEnv } from "./clean-filters.ts";
import { messageFor, type Turn } from "./message.ts";

const NO_IDENTITY = {
  GIT_AUTHOR_NAME: COMMITTER.name,
  GIT_AUTHOR_EMAIL: COMMITTER.email,
  GIT_COMMITTER_NAME: COMMITTER.name,
  GIT_COMMITTER_EMAIL: COMMITTER.email,
};

export interface Committer {
  write(tree: string, parents: string[], message: string): Promise<string>;
  /** With the message and the date of one of the agent's commits. */
  copy(original: string, tree: string, parents: string[]): Promise<string>;
  notes: string[];
}

/** The commits go into `scratch`, so that nothing is left in the user's repository if they are not wanted. */
export async function openCommitter(
  scratch: Repository,
  { git }: FoundRepository,
  turns: Turn[],
  hasCarried: boolean,
): Promise<Committer> {
  const user = withEnv({ ...git, caller: shellEnv() }, { GIT_OBJECT_DIRECTORY: join(scratch.gitDir, "objects") });
  const [author, committer, signs] = await Promise.all([
    tryGit(user, ["var", "GIT_AUTHOR_IDENT"]),
    tryGit(user, ["var", "GIT_COMMITTER_IDENT"]),
    tryGit(user, ["config", "--type=bool", "commit.gpgSign"]),
  ]);
  const hasIdentity = Boolean(author && committer);
  const known = withEnv(user, hasIdentity ? {} : NO_IDENTITY);
  const signing = signs === "true" ? ["--gpg-sign"] : [];

  function write(tree: string, parents: string[], message: string, date?: string): Promise<string> {
    const args = ["commit-tree", ...signing, ...parents.flatMap((id) => ["-p", id]), tree];
    const dated = withEnv(known, date ? { GIT_AUTHOR_DATE: `@${date}` } : {});
    return runGit(dated, ["-c", "i18n.commitEncoding=UTF-8", ...args], message || "\n").catch((thrown) => {
      if (!(thrown instanceof GitError) || signing.length === 0) throw thrown;
      const nextStep = "Nothing was written. Unlock your signing key, and run this again.";
      throw new TangleError("INVALID_STATE", "The commit could not be signed", { cause: thrown.stderr, nextStep });
    });
  }

  return {
    write,
    async copy(original, tree, parents) {
      const { headers, message } = await readCommitText(scratch, original);
      // A commit that we made of some of its files has no date.
      const date = headers.flatMap((line) => /^author .* ([1-9]\d* [+-]\d{4})$/.exec(line)?.[1] ?? [])[0];
      const isCarried = message.trim() === CARRIED_TITLE;
      const own = hasCarried ? turns.filter(({ isEarlier = false }) => isEarlier === isCarried) : turns;
      return write(tree, parents, messageFor(message, own.length > 0 ? own : turns), date);
    },
    notes: hasIdentity ? [] : [`Git has no user.name and user.email here, so the author is "${COMMITTER.name}".`],
  };
}
