// Where a sandbox's files are after a stop, a killed engine, a deadline and a lost pod.
import { expect, test } from "bun:test";
import { useWorld } from "../../drivers/contract.ts";
import { until } from "../../support/world.ts";
import { type Cluster, PODS } from "../support/cluster.ts";
import { clusterWorld, configure } from "../support/cluster-world.ts";

export function lossTests(cluster: () => Cluster) {
  const current = useWorld(() => clusterWorld(cluster()));
  const podsOf = (box: string) => cluster().pods(`tangle.sandbox=${box}`);
  async function startWork(box: string, script: string) {
    const running = current().start(["exec", box, "--json", "--", `${script}; touch /tmp/began; sleep 600`]);
    await current().exec(box, "until [ -e /tmp/began ]; do sleep 0.05; done");
    return running;
  }

  test("after a killed engine, the next one fetches the files and frees the pod", async () => {
    const world = current();
    const box = await world.create("--from", await world.repo({ "a/b": "1", c: "2", d: "3", same: "4" }));
    const listing = `find . ~ -name .git -prune -o -name .tangle -prune -o -printf '%p %y %m %l\\n' | sort; cat a c/e d`;
    await world.exec(box, "rm -r a c; echo file > a; mkdir c; echo e > c/e; cp -p d t; echo -n 9 > d; touch -r t d");
    await world.exec(box, "ln -s /etc/passwd link; touch ~/locked $'\\xff'; chmod 0 ~/locked; chmod 500 c");
    const before = await world.exec(box, listing);
    await world.killEngine();
    await world.ok(["sandbox", "list"]);
    await until(async () => (await podsOf(box)).length === 0);
    expect(await world.exec(box, listing)).toBe(before);
  });

  test("an eviction has to wait, and one that is forced is an error until the user goes back to the last stop", async () => {
    const world = current();
    const box = await world.create();
    await world.exec(box, "touch early");
    await world.ok(["sandbox", "stop", box]);
    expect(await podsOf(box)).toEqual([]);
    const running = await startWork(box, "touch late");
    const [{ metadata, spec }] = await podsOf(box);
    const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: metadata.name } };
    const evict = () => cluster().api("POST", `${PODS}/${metadata.name}/eviction`, eviction);
    await expect(evict()).rejects.toThrow("disruption budget");
    const budgets = "/apis/policy/v1/namespaces/tangle/poddisruptionbudgets";
    const budget = await cluster().api("GET", `${budgets}/tangle-sandboxes`);
    await cluster().api("DELETE", `${budgets}/tangle-sandboxes`);
    await evict();
    await cluster().api("POST", budgets, { metadata: { name: "tangle-sandboxes" }, spec: budget.spec });
    const { error } = (await running.finished).json;
    expect([error.code, error.cause]).toEqual([
      "SANDBOX_LOST",
      expect.stringContaining(`evicted from ${spec.nodeName}`),
    ]);
    await world.ok(["engine", "stop"]);
    for (const args of [
      ["exec", box, "--json", "--", "ls"],
      ["sandbox", "diff", box, "--json"],
      ["sandbox", "stop", box, "--json"],
    ]) {
      expect((await world.tangle(args)).json.error.what).toBe("This sandbox's newest files are gone");
    }
    expect((await world.ok(["sandbox", "resume", box])).stderr).toContain("went back to the files as they were");
    expect(await world.exec(box, "ls")).toBe("early\n");
  });

  test("running out of memory is named, and loses no file", async () => {
    const box = await current().create("--memory", "200");
    // Version 2 control groups kill the whole container. Version 1 picks one process.
    const script = "touch kept; for i in $(seq 100); do dd if=/dev/zero bs=3M count=1 | sleep 30 & done; wait";
    const { error } = (await current().tangle(["exec", box, "--json", "--", script])).json;
    expect([error.code, error.what]).toEqual(["MEMORY_LIMIT", expect.stringContaining("200 MB")]);
    expect(await current().exec(box, "ls")).toBe("kept\n");
  });

  test("a sandbox is stopped before its pod's deadline and keeps its files, unless the deadline is moved", async () => {
    configure(current(), { deadlineSeconds: 32 });
    const box = await current().create();
    configure(current());
    const running = await startWork(box, "touch kept");

    const overtaken = await current().create();
    const [{ metadata }] = await podsOf(overtaken);
    const cut = await startWork(overtaken, "true");
    await cluster().api("PATCH", `${PODS}/${metadata.name}`, { spec: { activeDeadlineSeconds: 1 } });
    expect((await cut.finished).json.error.cause).toBe("its pod reached its deadline of 1 s");

    const { error } = (await running.finished).json;
    expect(error.cause).toContain("near its deadline of 32 s");
    expect(await current().exec(box, "ls")).toBe("kept\n");
  });
}
