import { expect, test } from "bun:test";
import { tinyDataset } from "../graph/dataset-support.ts";
import { graphFile } from "../graph/support.ts";
import { createWorld } from "../support/world.ts";
import { startDockerd } from "./support/daemons.ts";
import { remainsOf } from "./support/docker-world.ts";
import { startSshd } from "./support/sshd.ts";

test("graph improve --docker-host sets up, replays and grades on that host", async () => {
  await using daemon = await startDockerd();
  await using sshd = await startSshd(daemon.host);
  const image = await daemon.importImage("tools");
  await using world = createWorld();
  world.write("bin", { ssh: sshd.sshWrapper });
  const cases = tinyDataset(world, "cases", ["train/a"]);
  const inContainer = (command: string) => `test -f /.dockerenv && ${command}`;
  const settings = {
    setup: inContainer("mkdir node_modules && touch node_modules/made"),
    grade: inContainer("test -f node_modules/made && sh test/hidden.sh"),
  };
  world.write("cases", { "train/a/case.json": JSON.stringify(settings) });
  const [right, wrong] = ["a", "b"].map((answer) =>
    graphFile(world, { nodes: [{ id: "work", run: inContainer(`echo ${answer} > answer`) }], entry: ["work"] }),
  );
  const host = ["--docker-host", sshd.url.replace("ssh://", ""), "--environment", image];
  const { json } = await world.ok(["graph", "improve", right, cases, "--arm", wrong, "--json", ...host]);
  expect(json.results.map(({ status }) => status)).toEqual(["passed", "failed"]);
  expect(await remainsOf(daemon)).toEqual([]);
});
