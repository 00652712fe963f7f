import type { World } from "../support/world.ts";

export const RUN_TESTS = 'for file in test/*.sh; do . "./$file" || exit 1; done';

/** Cases that are solved by writing their own name into `answer`. */
export function tinyDataset(world: World, name: string, ids: string[]) {
  const files = { "dataset.json": JSON.stringify({ test: RUN_TESTS }) };
  for (const path of ids) {
    const id = path.split("/")[1];
    Object.assign(files, {
      [`${path}/issue.md`]: `Answer case-${id}, not $(touch pwned) <b>`,
      [`${path}/base/answer`]: "wrong\n",
      [`${path}/base/test/visible.sh`]: "test -f answer\n",
      [`${path}/hidden/test/hidden.sh`]: `grep -qx ${id} answer\n`,
      [`${path}/fix.patch`]: `--- a/answer\n+++ b/answer\n@@ -1 +1 @@\n-wrong\n+${id}\n`,
    });
  }
  return world.write(name, files);
}

/** Its last commits are: a fix, a change to documents, a test that passed already, and a fix that does not work. */
export async function repoWithHistory(world: World) {
  const repo = await world.repo({ answer: "wrong\n", "test/visible.sh": "test -f answer\n" });
  await world.sh(
    `commit() { git add -A; git commit -qm "$1"; }
    echo 'The secret-fix' > answer; echo 'grep -q secret-fix answer # secret-test' > "test/it's new.sh"; commit 'Give the answer'
    git tag v2; echo words > README; commit Document
    echo more >> README; echo true > test/old.sh; commit 'Test what works'
    echo again >> README; echo 'echo still broken; false' > test/zero.sh; commit 'Fail to fix'`,
    repo,
  );
  return repo;
}
