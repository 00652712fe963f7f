// Snapshots and branches, which every runtime must give alike.
import { expect } from "bun:test";
import type { World } from "../support/world.ts";

const STATE = `find . ~ ! -path '*/.tangle*' ! -name index \\( -type f -printf '%p %m ' -exec cksum {} \\; -o -printf '%p %y %m %l\\n' \\) | sort`;

export async function snapshotsHold(world: World) {
  const files = {
    ".gitignore": "node_modules\n",
    "src/a": "a\n",
    "src/b": "b\n",
    "v1/f": "1\n",
    "v2/f": "2\n",
    gone: "g\n",
  };
  const repo = await world.repo(files);
  await world.sh(
    "mkdir -p node_modules/x; head -c 3000000 /dev/urandom > node_modules/x/big; touch -r v1/f v2/f",
    repo,
  );
  const box = await world.create("--from", repo, "--name", "origin", "--env", "STAGE=one");
  const json = async (...words: string[]) => (await world.ok([...words, "--json"])).json;
  await world.exec(
    box,
    "echo more >> src/a; rm gone; mv v1 t; mv v2 v1; mv t v2; ln -s src link; git commit -qam Own; echo note > ~/note; mkdir empty",
  );
  const then = await world.exec(box, STATE);
  const saved = await json("snapshot", "create", box, "--tags", "a", "b");
  expect(saved.tags).toEqual(["a", "b"]);
  if (world.env.TANGLE_RUNTIME !== "docker") expect(saved.sizeBytes).toBeLessThan(1_000_000);

  await world.exec(
    box,
    "rm -r node_modules ~/note link; echo x > src/b; echo y > src/a; mkdir -p gone/deep; touch ~/later; git checkout -qb next; chmod 555 gone",
  );
  const now = await world.exec(box, STATE);
  await json("process", "spawn", box, "sleep 600");
  const { undoSnapshotId } = await json("snapshot", "revert", box, saved.snapshotId);
  expect(await json("process", "list", box, "--running")).toEqual([]);
  expect(await world.exec(box, STATE)).toBe(then);
  expect((await json("sandbox", "diff", box)).files.map(({ path }) => path)).toEqual([
    "gone",
    "link",
    "src/a",
    "v1/f",
    "v2/f",
  ]);
  await json("snapshot", "revert", box, undoSnapshotId);
  expect(await world.exec(box, STATE)).toBe(now);
  await world.ok(["snapshot", "revert", box, saved.snapshotId, "--", "src/a"]);
  expect(await world.exec(box, "cat src/a src/b; ls ~/later")).toMatch(/^a\nmore\nx\n.*later/);

  const branching = ["branch", "create", box, "--count", "2", "--idempotency-key", "k"];
  const { children, complete } = await json(...branching);
  expect([complete, (await json(...branching)).children]).toEqual([true, children]);
  expect((await world.tangle([...branching.with(4, "3"), "--json"])).json.error.code).toBe("CONFLICT");
  await world.exec(children[0].sandboxId, "echo mine > src/b");
  expect(await world.exec(children[1].sandboxId, "cat src/b; echo $STAGE")).toBe("x\none\n");

  await world.ok(["sandbox", "delete", box, "--force"]);
  await world.ok(["prune", "--older-than", "0"]);
  const { sandboxId } = await json("snapshot", "restore", "origin", saved.snapshotId);
  expect(await world.exec(sandboxId, STATE)).toBe(then);
  const outcomes = [
    await json("snapshot", "delete", box, saved.snapshotId),
    await json("snapshot", "delete", box, saved.snapshotId),
  ];
  expect(outcomes.map(({ outcome }) => outcome)).toEqual(["deleted", "already_absent"]);
  expect(await json("snapshot", "list", box)).toHaveLength(3);
}
