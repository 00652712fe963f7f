import type { Group } from "../benchmark.ts";
import { atMostTimes, interleave } from "../compare.ts";

const FILES = 2000;

export const apply: Group = async function* ({ world }) {
  const text = (file: number) => Array.from({ length: 40 }, (_, line) => `line ${line} of file ${file}\n`).join("");
  const names = Array.from({ length: FILES }, (_, file) => [`src/${file % 50}/${file}.txt`, text(file)]);
  const repo = await world.repo(Object.fromEntries(names));
  const box = await world.create("--from", repo);
  await world.exec(box, "sed -i '1s/.*/edited/' src/*/*");
  await world.sh(`${world.binary} sandbox diff ${box} > ~/edit.patch`);
  const after = () => world.sh("git checkout -q .", repo);
  const [ours, git] = await interleave(9, [
    { name: `sandbox apply of ${FILES} files`, run: () => world.ok(["sandbox", "apply", box]), after },
    { name: "git apply", run: () => world.sh("git apply ~/edit.patch", repo), after },
  ]);
  yield atMostTimes(5, ours, git);
};
