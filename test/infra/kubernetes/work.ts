// Batches and graphs on a cluster that loses pods or is full.
import { expect, test } from "bun:test";
import { batchRun, statuses } from "../../batch/support.ts";
import { useWorld } from "../../drivers/contract.ts";
import { commands, graphFile, route, startWitness } from "../../graph/support.ts";
import { until } from "../../support/world.ts";
import { type Cluster, NODES, PODS } from "../support/cluster.ts";
import { clusterWorld } from "../support/cluster-world.ts";

const QUOTAS = "/api/v1/namespaces/tangle/resourcequotas";

export function workTests(cluster: () => Cluster) {
  const current = useWorld(() => clusterWorld(cluster()));
  const kill = (pods: { metadata: { name: string } }[]) =>
    Promise.all(pods.map(({ metadata }) => cluster().api("DELETE", `${PODS}/${metadata.name}?gracePeriodSeconds=0`)));

  test("a batch of a real agent spreads over both nodes, and finishes right when one node's pods are killed", async () => {
    const world = current();
    // More than two cores would run at once.
    const count = 5;
    const held = new Set<string>();
    const gates = [Promise.withResolvers<void>(), Promise.withResolvers<void>()];
    let gate = gates[0];
    world.model.setScript(async ({ hasShell, prompt, toolResults }) => {
      if (!hasShell) return { text: "Aside." };
      if (toolResults.length === 0) return { shell: `echo '${prompt}' >> done.txt` };
      held.add(prompt);
      await gate.promise;
      return { text: `Did ${prompt}` };
    });
    const running = world.start(batchRun(count, "--from", await world.repo()));
    await until(() => held.size === count);
    const pods = await cluster().pods();
    const [doomed, spared] = NODES.map((node) => pods.filter(({ spec }) => spec.nodeName === node));
    expect([doomed.length > 0, spared.length > 0]).toEqual([true, true]);
    held.clear();
    gate = gates[1];
    await kill(doomed);
    await until(() => held.size === doomed.length);
    expect((await cluster().pods()).map(({ spec }) => spec.nodeName)).toEqual(Array(count).fill(NODES[1]));
    for (const { resolve } of gates) resolve();
    const { json, exitCode } = await running.finished;
    expect([exitCode, statuses(json)]).toEqual([0, Array(count).fill("passed")]);
    expect(json.results.filter(({ retries }) => retries === 1)).toHaveLength(doomed.length);
    for (const [index, { response, changes }] of json.results.entries()) {
      expect([response, changes.files, changes.additions]).toEqual([`Did task ${index}`, 1, 1]);
    }
  });

  test("a batch and its check finish in a quota of one pod", async () => {
    const world = current();
    world.model.setScript(({ hasShell, toolResults }) =>
      hasShell && toolResults.length === 0 ? { shell: "touch made" } : { text: "Done." },
    );
    await cluster().api("POST", QUOTAS, { metadata: { name: "one" }, spec: { hard: { pods: "1" } } });
    await until(async () => (await cluster().api("GET", `${QUOTAS}/one`)).status.used);
    const { json } = await world.tangle(batchRun(1, "--from", await world.repo(), "--verify", "test -e made"));
    await cluster().api("DELETE", `${QUOTAS}/one`);
    expect(json.results).toMatchObject([{ status: "passed", retries: 0, verification: { passed: true } }]);
  });

  test("a graph's step whose pod is lost starts again from its checkpoint", async () => {
    const world = current();
    using witness = startWitness();
    witness.hold("b#1");
    const nodes = commands({ a: "echo a >> log", b: `echo b >> log; ${witness.call}` });
    const graph = graphFile(world, { nodes, entry: ["a"], edges: [route("a", "b")] });
    const running = world.start(["graph", "run", graph, "--json", ...witness.flags], { cwd: await world.repo() });
    await until(() => witness.calls.length === 1);
    await kill(await cluster().pods());
    await until(() => witness.calls.length === 2 || running.child.exitCode !== null);
    witness.release("b#1");
    const { json, exitCode } = await running.finished;
    expect([exitCode, json.error]).toEqual([0, undefined]);
    expect((await world.ok(["graph", "diff", json.runId])).stdout.match(/^\+\w.*/gm)).toEqual(["+a", "+b"]);
    await world.ok(["engine", "stop"]);
  });
}
