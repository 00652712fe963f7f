import { join } from "node:path";
import { buildBinary } from "../../build.ts";
import { RIVALS } from "../../scripts/paths.mjs";
import type { Group } from "../benchmark.ts";
import { atLeastTimesFaster, atMostTimes, interleave } from "../compare.ts";

export const startup: Group = async function* ({ world, run, tangle }) {
  const folder = world.write("empty", { "empty.ts": "" });
  const program = await buildBinary({ entrypoint: join(folder, "empty.ts"), outfile: join(folder, "empty") });
  await using terminal = new Bun.Terminal({ data() {} });
  const [empty, version, help, emptyOnTerminal, helpOnTerminal] = await interleave(101, [
    { name: "empty program", run: () => run([program]) },
    { name: "--version", run: () => tangle("--version") },
    { name: "--help", run: () => tangle("--help") },
    { name: "empty program", run: () => run([program], { terminal }) },
    { name: "--help, on a terminal", run: () => run([world.binary, "--help"], { terminal }) },
  ]);
  yield atMostTimes(2, version, empty);
  yield atMostTimes(2, help, empty);
  yield atMostTimes(2, helpOnTerminal, emptyOnTerminal);

  const helpOf = (name: string) => ({
    name: `${name} --help`,
    run: () => run([join(RIVALS, "node_modules/.bin", name), "--help"]),
  });
  const [ours, ...rivals] = await interleave(21, [
    { name: "--help", run: () => tangle("--help") },
    helpOf("acpx"),
    helpOf("sandcastle"),
  ]);
  for (const rival of rivals) yield atLeastTimesFaster(30, ours, rival);
};
