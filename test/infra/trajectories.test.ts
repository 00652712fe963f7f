// Real agents on the scripted model, judged by Harbor's own validator.
import { expect, test } from "bun:test";
import { HARBOR_BIN } from "../../scripts/paths.mjs";
import type { Trajectory } from "../../src/api/batch/trajectory.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld } from "../support/world.ts";

const BACKENDS = [
  "pi=pi:openai/gpt-5.5",
  "claude=claude-code:anthropic/claude-sonnet-4-6",
  "codex=codex:openai/gpt-5.5",
];
const VALIDATE = `import sys
from harbor.utils.trajectory_validator import TrajectoryValidator
for path in sys.argv[1:]:
    validator = TrajectoryValidator()
    print(path, validator.validate(path), *validator.errors)
`;

test("Harbor accepts trajectories with tool calls, a retry and a failed turn", async () => {
  await using world = createWorld();
  world.model.setScript((turn) => {
    if (turn.prompt.includes("Give up"))
      return turn.toolResults.length > 0 ? { status: 400 } : shellThenSay(["echo trying"], "")(turn);
    const isRetry = turn.prompt.includes("Find the cause");
    return shellThenSay(isRetry ? ["touch fixed"] : ["echo héllo; touch wrong", "exit 3"], "Done.")(turn);
  });
  const run = await world.tangle([
    ...["batch", "run", "--task", "retry=Mend it", "--task", "fail=Give up", "--from", await world.repo()],
    ...BACKENDS.flatMap((backend) => ["--backend", backend]),
    ...["--verify", "test -e fixed", "--retries", "1", "--trajectories", "out", "--json"],
  ]);
  expect(run.stderr + run.stdout).toContain('"totalSuccess": 3');

  world.write(".", { "validate.py": VALIDATE });
  await world.sh(`sed 's/"source_call_id": "/&x/' out/pi/retry.json > broken.json`);
  const verdicts = await world.sh(`${HARBOR_BIN}/python validate.py out/*/*.json broken.json`);
  expect(verdicts).toMatch(/^(out\/\S+ True\n){6}broken.json False/);

  for (const id of ["pi", "claude", "codex"]) {
    const read = (task: string): Promise<Trajectory> => Bun.file(`${world.home}/out/${id}/${task}.json`).json();
    const [{ steps, final_metrics }, failed] = [await read("retry"), await read("fail")];
    expect(steps.map(({ source }) => source).join(" ")).toBe("user agent agent agent user agent agent");
    expect(steps).toMatchObject([
      { message: "Mend it" },
      { observation: { results: [{ content: expect.stringContaining("héllo") }] } },
      { observation: { results: [{ extra: { is_error: true } }] } },
      { message: "Done." },
      { message: expect.stringContaining("Find the cause") },
      { tool_calls: [{ arguments: { command: expect.stringContaining("touch fixed") } }] },
      { message: "Done." },
    ]);
    expect(final_metrics.total_cost_usd).toBeCloseTo(
      run.json.results.find((one: { backendId: string }) => one.backendId === id).costUsd,
      8,
    );
    expect(failed.steps[1]?.tool_calls).toHaveLength(1);
    expect(failed.steps.at(-1)).toMatchObject({ source: "system", message: expect.stringMatching(/\S/) });
  }
}, 120_000);
