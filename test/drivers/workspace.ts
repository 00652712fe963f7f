// That the workspace is the user's repository, checked on a driver through the compiled binary.
import { describe, expect, test } from "bun:test";
import { join } from "node:path";
import fc from "fast-check";
import { shellQuote } from "../../src/base/shell.ts";
import { contents } from "../workspace/fixtures.ts";
import { useWorld, type WorldMaker } from "./contract.ts";

const name = fc.constantFrom("a", "b", "-rf", "*", "new\nline", ':(top) é\\"', "x y");
const path = fc.array(name, { minLength: 1, maxLength: 3 }).map((names) => shellQuote(`./${names.join("/")}`));
const place = (at: string) => `rm -rf ${at}; mkdir -p "$(dirname ${at})"`;
/** Any of these may fail, as when a folder's name is a file's. */
const edit = fc.oneof(
  fc.tuple(path, fc.nat(9)).map(([at, text]) => `${place(at)}; echo ${text} > ${at}`),
  fc.tuple(path, fc.nat(9)).map(([at, text]) => `[ -L ${at} ] || printf '${text}\\r\\n\\0' >> ${at}`),
  path.map((at) => `${place(at)}; ln -s kept ${at}`),
  path.map((at) => `[ -f ${at} ] && [ ! -L ${at} ] && chmod +x ${at}`),
  path.map((at) => `rm -rf ${at}`),
  fc.tuple(path, path).map(([from, to]) => `node -e 'fs.renameSync(...process.argv.slice(1))' ${from} ${to}`),
);
const edits = fc
  .array(edit, { minLength: 4, maxLength: 10 })
  .map((list) => list.map((one) => `{ ${one}; } 2> /dev/null || true`).join("\n"));

export function workspaceContract(title: string, makeWorld: WorldMaker) {
  describe(`${title}: the workspace`, () => {
    const current = useWorld(makeWorld);
    const paths = async (box: string) =>
      (await current().ok(["sandbox", "diff", box, "--json"])).json.files.map(({ path }) => path);

    test("git shows the real HEAD, the default branch, submodules and what is uncommitted", async () => {
      const world = current();
      const [repo, library] = [await world.repo({ a: "1\n", staged: "1\n" }), await world.repo({ code: "1\n" })];
      await world.sh(
        `git checkout -qb feature; git -c protocol.file.allow=always submodule add -q ${library} lib
        git commit -qm Mine; echo 2 | tee a staged new; git add staged`,
        repo,
      );
      const box = await world.create("--from", repo);
      const look =
        "git status -sb; git log -1 --format=%s; git diff main HEAD --name-only; git submodule status; git -C lib log --format=%s";
      expect((await world.exec(box, look)).replace(/ \(.*\)/, "")).toBe(
        (await world.sh(look, repo)).replace(/ \(.*\)/, ""),
      );
      expect(await paths(box)).toEqual([]);
    });

    test("any program can rename a folder, and one that is made again is empty", async () => {
      const world = current();
      const repo = await world.repo({ "lib/in/a": "a\n", "old/b": "b\n", "gone/c": "c\n" });
      await world.sh("mkdir -p node_modules/dep; echo 1 > node_modules/dep/i.js", repo);
      const box = await world.create("--from", repo);
      const renames = `perl -e 'rename "old/", "/workspace/new" and rename "node_modules/dep", "node_modules/.dep" or die $!'`;
      expect(
        await world.exec(box, `git mv lib src && ${renames} && rm -r gone && mkdir gone && cat node_modules/.dep/*`),
      ).toBe("1\n");
      await world.ok(["sandbox", "apply", box]);
      expect(await contents(repo)).toEqual({ "src/in/a": "a\n", "new/b": "b\n", "node_modules/dep/i.js": "1\n" });
    });

    test("work that removes a submodule is refused, for the working tree and for a branch", async () => {
      const world = current();
      const [repo, library] = [await world.repo(), await world.repo({ x: "1\n" })];
      await world.sh(`git -c protocol.file.allow=always submodule add -q ${library} lib; git commit -qm Add`, repo);
      const box = await world.create("--from", repo);
      await world.exec(box, "git rm -q lib");
      for (const flags of [[], ["--branch", "work"]]) {
        const { json } = await world.tangle(["sandbox", "apply", box, "--json", ...flags]);
        expect(json.error.details).toEqual({ reason: "submodule", files: ["lib"] });
      }
    });

    test("a branch has the user's line endings", async () => {
      const world = current();
      const repo = await world.repo({ f: "1\n2\n3\n" });
      await world.sh("git config core.autocrlf true; rm f; git checkout -q f", repo);
      const box = await world.create("--from", repo);
      expect(await world.exec(box, "git status -s; sed -i s/2/two/ f; git commit -qam Two 2> /dev/null")).toBe("");
      await world.ok(["sandbox", "apply", box, "--branch", "work"]);
      expect(await world.sh("git log --format=%s --numstat main..work", repo)).toBe("Two\n\n1\t1\tf\n");
    });

    test("commands start in a package, with its repository around it", async () => {
      const world = current();
      const repo = await world.repo({ "shared/n": "1\n", "app/a": "1\n" });
      const box = await world.create("--from", join(repo, "app"));
      expect(await world.exec(box, "pwd; cat ../shared/n; echo 2 | tee a > ../shared/n")).toBe("/workspace/app\n1\n");
      await world.ok(["sandbox", "apply", box, "--to", join(repo, "app")]);
      expect(await world.sh("git status -s", repo)).toBe(" M app/a\n M shared/n\n");
    });

    test("random edits, modes, links and odd names reach a sandbox, and come back the same through apply and a branch", async () => {
      const world = current();
      const repo = await world.repo({ kept: "kept\n", "a/a/a": "1\n", "a/b": "2\n", "b/*/a": "3\n" });
      const list = "find . -name .git -prune -o -type l -printf '%p %l\\0' -o -type f -printf '%p %M %s\\0' | sort -z";
      let round = 0;
      const roundTrip = fc.asyncProperty(edits, edits, edits, async (users, committed, leftover) => {
        await world.sh(`${users}\ngit add -A; git commit -qm Mine --allow-empty`, repo);
        const box = await world.create("--from", repo);
        expect(await world.exec(box, list)).toBe(await world.sh(list, repo));
        await world.exec(box, `${committed}\ngit add -A; git commit -qm Theirs --allow-empty\n${leftover}`);
        const checkout = join(world.home, `branch-${++round}`);
        await world.ok(["sandbox", "apply", box, "--branch", `work-${round}`]);
        await world.ok(["sandbox", "apply", box]);
        await world.sh(`git worktree add -q ${checkout} work-${round}`, repo);
        expect(await world.sh(list, repo)).toBe(await world.exec(box, list));
        expect(await contents(checkout)).toEqual(await contents(repo));
        await world.ok(["sandbox", "delete", "--force", box]);
      });
      await fc.assert(roundTrip, { seed: 7, numRuns: 8, endOnFailure: true });
    });
  });
}
