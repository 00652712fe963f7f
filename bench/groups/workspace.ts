import { appendFileSync } from "node:fs";
import { join } from "node:path";
import type { Bench, Group, Row } from "../benchmark.ts";
import { atMostTimes, interleave } from "../compare.ts";
import { kilobytesIn, largeRepository, pathOf } from "../large-repository.ts";

const SIZES = [
  { files: 10_000, commits: 10_000, nextSandbox: 10, firstRounds: 3 },
  { files: 20_000, commits: 1000, nextSandbox: 10, firstRounds: 3 },
  { files: 100_000, commits: 1000, nextSandbox: 5, firstRounds: 1 },
];
const ROUNDS = 5;

async function* measure({ world, run, tangle }: Bench, size: (typeof SIZES)[number]): AsyncGenerator<Row> {
  const repository = await largeRepository(world, size.files, size.commits);
  const label = `${size.files.toLocaleString("en")} files, ${size.commits.toLocaleString("en")} commits`;
  const git = (...args: string[]) => run(["git", "-C", repository, ...args]);
  const create = () => tangle("sandbox", "create", "--name", "box", "--from", repository);
  const remove = () => tangle("sandbox", "delete", "--force", "box");
  const forget = () => tangle("prune", "--older-than", "0s", "--force");
  const settle = () => world.sh("sync");
  const worktree = join(world.home, "worktree");

  // Removing 100,000 files slows whatever makes the next ones, so the last round's stay.
  await forget();
  let round = 0;
  const [theirs, first] = await interleave(
    size.firstRounds,
    [
      {
        name: "git worktree add",
        run: () => git("worktree", "add", "--detach", `${worktree}-${size.files}-${round++}`),
        after: settle,
      },
      {
        name: `the first sandbox, ${label}`,
        run: create,
        after: () =>
          remove()
            .then(() => (round < size.firstRounds ? forget() : undefined))
            .then(settle),
      },
    ],
    0,
  );
  yield atMostTimes(1.5, first, theirs);

  await create().then(remove);
  let edits = 0;
  const edit = () => appendFileSync(join(repository, pathOf(++edits * 97)), "edited\n");
  const status = { name: "git status", run: () => git("status") };
  for (const [what, change] of Object.entries({ edit, commit: () => edit() ?? git("commit", "-qam", "Edit") })) {
    await change();
    const before = await kilobytesIn(world, world.tangleHome);
    await create();
    const more = (await kilobytesIn(world, world.tangleHome)) / before - 1;
    await remove().then(change);
    const next = { name: `a sandbox after one ${what}, ${label}`, run: create, after: () => remove().then(change) };
    const [plain, ours] = await interleave(ROUNDS, [status, next], 1);
    yield atMostTimes(size.nextSandbox, ours, plain);
    yield {
      what: "its disk",
      ours: `+${(more * 100).toFixed(2)}%`,
      result: "",
      target: { text: "≤ 2%", met: more <= 0.02 },
    };
  }

  await create();
  const editInside = () => tangle("exec", "box", "--", `echo more >> ${pathOf(0)}`);
  await editInside();
  const diff = { name: `a diff of one file, ${label}`, run: () => tangle("sandbox", "diff", "box"), after: editInside };
  const [plain, ours] = await interleave(2 * ROUNDS + 1, [status, diff], 1);
  yield atMostTimes(3, ours, plain);
  await remove();
}

export const workspace: Group = async function* (bench) {
  for (const size of SIZES) yield* measure(bench, size);
};
