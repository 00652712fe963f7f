// The agent's refs, read by hand, because git would first read the agent's config.
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { isObjectId, withEnv } from "../../contract/git/repository.ts";
import { type Git, tryGit } from "../../contract/git/run.ts";
import { MAX_LEFT_OUT } from "../../contract/git/transfer.ts";
import { walkTree } from "../../contract/tree/walk.ts";

const BRANCHES = "refs/heads/";

function readLines(file: string): string[] {
  try {
    return statSync(file).isFile() ? readFileSync(file, "utf8").split("\n") : [];
  } catch {
    return [];
  }
}

export function readRef(gitDir: string, name: string): string | undefined {
  let value: string | undefined = `ref: ${name}`;
  for (let hops = 0; value?.startsWith("ref: ") && hops < 6; hops++) {
    const ref: string = value.slice("ref: ".length);
    value =
      readLines(join(gitDir, ref))[0] ??
      readLines(join(gitDir, "packed-refs"))
        .find((line) => line.endsWith(` ${ref}`))
        ?.split(" ")[0];
  }
  return isObjectId(value) ? value : undefined;
}

async function branchNames(gitDir: string): Promise<string[]> {
  const packed = readLines(join(gitDir, "packed-refs")).map((line) => line.split(" ")[1] ?? "");
  const loose = await Array.fromAsync(walkTree(gitDir, { paths: ["refs/heads"] })).catch(() => []);
  const refs = new Set([...packed, ...loose.map(({ path }) => path)]);
  return [...refs].filter((ref) => ref.startsWith(BRANCHES)).map((ref) => ref.slice(BRANCHES.length));
}

/** Branches with commits that are not checked out, unless their files are exactly the captured `tree`. */
export async function unmergedBranches(git: Git, gitDir: string, base: string, tree: string): Promise<string[]> {
  const head = readRef(gitDir, "HEAD") ?? base;
  // Our own repository's history ends at the base, but a branch may start before it.
  const history = withEnv(git, { GIT_SHALLOW_FILE: join(gitDir, "shallow") });
  const unmerged: string[] = [];
  for (const name of (await branchNames(gitDir)).slice(0, MAX_LEFT_OUT)) {
    const tip = readRef(gitDir, BRANCHES + name);
    if (!tip || tip === head || tip === base) continue;
    const newest = await tryGit(history, ["rev-list", "-1", "--format=%T", tip, `^${head}`, `^${base}`, "--"]);
    if (newest && !newest.endsWith(tree)) unmerged.push(name);
  }
  return unmerged;
}

export const countStashes = (gitDir: string): number =>
  readRef(gitDir, "refs/stash") ? Math.max(1, readLines(join(gitDir, "logs/refs/stash")).filter(Boolean).length) : 0;
