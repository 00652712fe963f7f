import { join } from "node:path";
import type { World } from "../test/support/world.ts";

const FILE_BYTES = 4000;

/** 25 files to a folder, and 40 folders to a module. */
export const pathOf = (file: number) =>
  `src/m${Math.floor(file / 1000)}/d${Math.floor(file / 25) % 40}/file${file}.txt`;

function textOf(file: number, version: number): string {
  const lines = Array.from({ length: 20 }, (_, line) =>
    `${line} ${Bun.hash(`${file} ${line}`).toString(36)} `.repeat(12),
  );
  return `version ${version}\n${lines.join("\n")}`.padEnd(FILE_BYTES).slice(0, FILE_BYTES);
}

/** A packed repository, checked out. Each commit after the first changes three files. */
export async function largeRepository(world: World, files: number, commits: number): Promise<string> {
  const path = join(world.home, `large-${files}-${commits}`);
  await world.sh(
    `git init -q -b main ${path}; cd ${path}; git config user.name User; git config user.email user@example.com`,
  );
  const importer = Bun.spawn(["git", "fast-import", "--quiet"], { cwd: path, env: world.env, stdin: "pipe" });
  for (let commit = 0; commit < commits; commit++) {
    const changed = commit === 0 ? Array(files).keys() : [1, 2, 3].map((n) => (commit * 7919 * n) % files);
    importer.stdin.write(
      `commit refs/heads/main\ncommitter User <user@example.com> ${1e9 + commit} +0000\ndata 6\nChange\n`,
    );
    for (const file of changed)
      await importer.stdin.write(`M 644 inline ${pathOf(file)}\ndata ${FILE_BYTES}\n${textOf(file, commit)}\n`);
  }
  await importer.stdin.end();
  if ((await importer.exited) !== 0) throw new Error("git fast-import failed");
  // Git reads a file again while it is as new as the index.
  await world.sh("git reset -q --hard; sleep 1; git status > /dev/null; sync", path);
  return path;
}

/** Hard links count once. */
export const kilobytesIn = async (world: World, folder: string) =>
  Number.parseInt(await world.sh(`du -sk ${folder}`), 10);
