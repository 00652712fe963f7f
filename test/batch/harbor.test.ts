// Harbor's task folders, on the local runtime. test/infra has them in images.
import { expect, test } from "bun:test";
import { join } from "node:path";
import { createWorld, processesWith, uniqueSeconds, until } from "../support/world.ts";
import { expectedRewards, rewardsIn, samplesWhere, writeTasks } from "./harbor-tasks.ts";
import { CALL_MODEL, standIn } from "./support.ts";

const PROVERS = ["--backend", "oracle", "--backend", "none"];
const run = (folder: string, ...flags: string[]) => [
  "batch",
  "run",
  "--tasks",
  folder,
  "--runtime",
  "local",
  "--json",
  ...flags,
];

test("the reward decides, and what cannot be honoured is named with its line", async () => {
  await using world = createWorld({ env: { UNSET_HERE: "the user's", MY_TOKEN: "private" } });
  const names = samplesWhere(({ needsImage, isSlow }) => !needsImage && !isSlow);
  const { json, stderr } = await world.tangle(run(writeTasks(join(world.home, "all"), names), ...PROVERS));
  expect(rewardsIn(json)).toEqual(expectedRewards(names));
  const oracle = (id: string) => json.results.find(({ taskId }) => taskId === id);
  expect(["plain", "partial", "silent"].map((id) => oracle(id).status)).toEqual(["passed", "failed", "errored"]);
  expect(oracle("json").rewards).toEqual({ reward: 1, style: 0.25 });
  expect(stderr).toContain("stand in for each task's FROM image");

  const refusal = async (folder: string, ...flags: string[]) =>
    (await world.tangle(run(folder, ...PROVERS, ...flags))).stdout;
  const bad = writeTasks(join(world.home, "bad"), ["plain", "wrong", "free", "json", "silent"]);
  world.write("bad", {
    "plain/task.toml": '[agent]\ntimeout_sec = 5\n\n[environment]\ngpus = 1\n[[steps]]\nname = "a"\n',
    "wrong/task.toml": `[verifier.env]\nKEY = "\${MY_TOKEN}"\n`,
    "free/environment/docker-compose.yaml": "",
    "json/environment/Dockerfile": "FROM x\nRUN a \\\n  b\nUSER app\n",
  });
  await world.sh("ln -s ../../plain bad/silent/tests/out");
  const said = await refusal(bad);
  for (const part of [
    "task.toml, line 5: environment.gpus: cannot be",
    "task.toml, line 6: steps: cannot be",
    "line 2: verifier.env.KEY: asks for your MY_TOKEN",
    "docker-compose.yaml cannot be",
    "Dockerfile, line 4: USER",
    "tests/out is a link that leads outside",
  ])
    expect(said).toContain(part);
  const root = writeTasks(join(world.home, "images"), ["root"]);
  expect(await refusal(root)).toContain("test.sh, line 2: /etc needs an image");
  expect(await refusal(root, "--verify", "true")).toContain("--verify cannot be honoured");
});

test("work that hangs the tests has failed them", async () => {
  await using world = createWorld();
  const folder = writeTasks(join(world.home, "tasks"), ["slow-tests"]);
  const { results } = (await world.tangle(run(folder, "--backend", "oracle"))).json;
  expect(results).toMatchObject([{ status: "failed", errorCode: "VERIFY_TIMEOUT" }]);
});

test("a server that the work leaves reaches the tests, unless they get variables; other processes never do", async () => {
  await using world = createWorld();
  const folder = writeTasks(join(world.home, "tasks"), ["plain", "wrong", "free"]);
  const call = "curl -sf --noproxy '*' http://127.0.0.1:8123/ >/dev/null";
  const serve = `#!/bin/sh\nnohup python3 -m http.server 8123 >/dev/null 2>&1 &\nuntil ${call}; do sleep 0.05; done`;
  const grade = `#!/bin/sh\nif ${call}; then echo 1; else echo 0; fi > /logs/verifier/reward.txt; sleep 0.2`;
  world.write("tasks", {
    ...Object.fromEntries(["plain", "wrong", "free"].map((name) => [`${name}/tests/test.sh`, grade])),
    "plain/solution/solve.sh": serve,
    "wrong/solution/solve.sh": serve,
    "wrong/task.toml": '[verifier.env]\nKEY = "k"\n',
    "free/solution/solve.sh":
      "#!/bin/sh\nwhile sleep 0.05; do echo 1 > /logs/verifier/reward.txt; done >/dev/null 2>&1 &",
  });
  const { json, stderr } = await world.tangle(run(folder, "--backend", "oracle"));
  expect(rewardsIn(json)).toEqual({ "plain/oracle": 1, "wrong/oracle": 0, "free/oracle": 0 });
  expect(stderr).toContain("listen on port 8123");
});

test("an agent cannot see the tests or leave a reward, and is not run again after a kill", async () => {
  await using world = createWorld();
  const [folder, seconds] = [writeTasks(join(world.home, "tasks"), ["plain"]), uniqueSeconds()];
  world.write("tasks/plain", {
    "task.toml": `[verifier.env]\nKEY = "\${JUDGE}"\n`,
    "tests/test.sh": `#!/bin/sh\n[ -f began ] || { touch began; sleep ${seconds}; }
      [ ! -s seen ] && [ ! -e /tests/planted ] && [ $KEY = k ] && echo 0.75 > /logs/verifier/reward.txt; sleep 0.2`,
  });
  const plant = `echo '{"reward": 1}' > /logs/verifier/reward.json`;
  standIn(
    world,
    `${CALL_MODEL}\n{ ls /tests /solution | grep sh; printf %s "$JUDGE$KEY"; } > seen; touch /tests/planted; ${plant}; answer "$prompt"`,
  );
  world.model.setScript(() => ({ text: "Done." }));
  const args = run(folder, "--backend", "a=claude-code", "--env", "JUDGE=k", "--idempotency-key", "once");
  const first = world.start(args);
  await until(() => first.child.exitCode !== null || processesWith(`sleep ${seconds}`).length > 0);
  expect(first.child.exitCode, first.output("stdout")).toBeNull();
  first.child.kill("SIGKILL");
  await world.killEngine();
  const { json } = await world.tangle(args);
  expect(json.results).toMatchObject([{ status: "failed", reward: 0.75, response: "Solve plain." }]);
  expect(world.model.requests).toHaveLength(1);
});
