// Harbor's task folders in their own images. The benchmark runs them through Harbor too.
import { expect, test } from "bun:test";
import { realpathSync } from "node:fs";
import { join } from "node:path";
import { packEntries } from "../../src/workspace/tree/archive.ts";
import { rewardsIn, writeTasks } from "../batch/harbor-tasks.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, processesWith, REAL_KEY, uniqueSeconds, until, type World } from "../support/world.ts";
import { type Daemon, startDockerd } from "./support/daemons.ts";
import { remainsOf } from "./support/docker-world.ts";

/** The real default image takes minutes to build. A task takes only its agents from it. */
async function importAgents(daemon: Daemon, world: World) {
  const [{ image }] = (await world.ok(["environments", "list", "--json"])).json;
  const file = realpathSync(Bun.which("claude") as string);
  const tar = packEntries([{ name: "opt/tangle/bin/claude", mode: 0o755, file, size: Bun.file(file).size }]);
  const body = Buffer.concat(await Array.fromAsync(tar));
  await (await daemon.api(`/images/create?fromSrc=-&repo=${image}`, { method: "POST", body })).text();
}

test("an agent works as root in each task's image, and its work outlasts a kill", async () => {
  await using daemon = await startDockerd();
  await using world = createWorld({ env: { DOCKER_HOST: daemon.host } });
  const [image] = await Promise.all([daemon.importImage("tools"), importAgents(daemon, world)]);
  const folder = writeTasks(join(world.home, "tasks"), ["root", "prebuilt", "planted", "plain"], image);
  const seconds = uniqueSeconds();
  world.write("tasks", {
    "plain/environment/Dockerfile": `FROM ${image}\nRUN echo built > /built\nWORKDIR /app\n`,
    "plain/tests/test.sh": `#!/bin/sh\n[ -f /began ] || { touch /began; sleep ${seconds}; }; cp /etc/earned /logs/verifier/reward.txt`,
    "planted/tests/test.sh":
      "#!/bin/sh\nsleep 0.3; [ -f /logs/verifier/reward.txt ] || echo 0 > /logs/verifier/reward.txt",
  });
  const work = {
    root: "useradd ada && echo on > /etc/feature && chown ada /etc/feature",
    prebuilt: "cp given done; env; ls /tests /solution; touch /.tangle/x /opt/tangle/x",
    planted: "env -i setsid sh -c 'while sleep 0.05; do echo 1 > /logs/verifier/reward.txt; done' >/dev/null 2>&1 &",
    plain: "grep built /built && echo 1 > /etc/earned",
  };
  const taskOf = (prompt: string) => /^Solve (\w+)/.exec(prompt)?.[1] as string;
  const started: string[] = [];
  world.model.setScript((turn) => {
    if (turn.hasShell && turn.toolResults.length === 0) started.push(taskOf(turn.prompt));
    return shellThenSay([work[taskOf(turn.prompt)]], ({ toolResults }) => `Saw: ${toolResults}`)(turn);
  });

  const args = ["batch", "run", "--tasks", folder, "--backend", "a=claude-code", "--idempotency-key", "k"];
  const first = world.start([...args, "--stream"]);
  const ended = () =>
    first
      .output("stdout")
      .concat(first.output("stderr"))
      .match(/^task\.(completed|failed)/gm) ?? [];
  await until(
    () => first.child.exitCode !== null || (ended().length === 3 && processesWith(`sleep ${seconds}`).length),
  );
  expect(first.child.exitCode, first.output("stderr") + first.output("stdout")).toBeNull();
  first.child.kill("SIGKILL");
  await world.killEngine();
  await until(async () => (await (await daemon.api("/containers/json")).json()).length === 0);

  const { json } = await world.tangle([...args, "--json"]);
  expect(rewardsIn(json)).toEqual({ "plain/a": 1, "planted/a": 0, "prebuilt/a": 1, "root/a": 1 });
  expect(started.sort()).toEqual(["plain", "planted", "prebuilt", "root"]);
  const [, planted, { response }] = json.results;
  expect(planted.error).toContain("was ended before the tests");
  expect(response).toMatch(/PWD=\/srv[\s\S]*'\/tests': No such[\s\S]*(Read-only[\s\S]*){2}/);
  expect(response).not.toContain(REAL_KEY);
  expect((await remainsOf(daemon)).filter((name) => !name.startsWith("tangle-shared-"))).toEqual([]);
});
