// The files in deploy/ on the cluster, driven with kubectl as the docs say.
// The cluster has no kube-proxy and no storage, so socat stands in for its Services, and one folder for a network volume.
import { expect, test } from "bun:test";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { batchRun, statuses } from "../../batch/support.ts";
import { graphFile, route } from "../../graph/support.ts";
import { createWorld, processesWith, REAL_KEY, ROOT, until, type World } from "../../support/world.ts";
import { ADDRESS, type Cluster, IMAGE, NODES, SERVICE_ADDRESS } from "../support/cluster.ts";
import { startDockerd } from "../support/daemons.ts";
import { DEBIAN_PATH, KUBERNETES_BIN } from "../support/paths.ts";

const SERVER_IMAGE = "localhost/tangle-test-server:1";
const STEPS = ["step0", "step1", "step2", "step3"];
const SLICES = "/apis/discovery.k8s.io/v1/namespaces/tangle-server/endpointslices";
const URL_OF_SERVICE = "http://127.0.0.1:4680";

async function loadServerImage(cluster: Cluster, admin: World) {
  await using daemon = await startDockerd();
  const docker = `PATH=${DEBIAN_PATH} DOCKER_BUILDKIT=0 docker --host ${daemon.host}`;
  const base = await daemon.importImage("tools");
  await admin.sh(`mkdir dist; cp ${admin.binary} dist
    ${docker} build --file ${ROOT}/deploy/Containerfile --build-arg BASE=${base} --tag ${SERVER_IMAGE} dist
    ${docker} save --output server.tar ${SERVER_IMAGE}`);
  await cluster.importImage(join(admin.home, "server.tar"));
}

/** Lets pods reach the API and the model, and the test reach whichever pod the Service says is ready. */
function connectServices(cluster: Cluster, admin: World) {
  const { port } = new URL(admin.model.url);
  const relay = (bind: string, from: string, to: string) => [
    "socat",
    `TCP-LISTEN:${from},bind=${bind},fork,reuseaddr`,
    to,
  ];
  admin.write(".", {
    "to-pod": `#!/bin/sh\nread -r node address < ready && exec nsenter --net=/run/netns/$node socat - TCP:$address:4680,connect-timeout=2`,
  });
  const relays = [
    relay("127.0.0.1", "4680", "EXEC:./to-pod"),
    relay(ADDRESS, port, `TCP:127.0.0.1:${port}`),
    ...NODES.flatMap((node) =>
      ["6443", port].map((one) => [
        "nsenter",
        `--net=/run/netns/${node}`,
        ...relay(SERVICE_ADDRESS, one, `TCP:${ADDRESS}:${one}`),
      ]),
    ),
  ].map((command) => admin.spawn(command).child);
  const watch = setInterval(async () => {
    const { items } = await cluster.api("GET", SLICES);
    const ready = items.flatMap(({ endpoints }) => endpoints ?? []).find(({ conditions }) => conditions.ready);
    writeFileSync(join(admin.home, "ready"), ready ? `${ready.nodeName} ${ready.addresses[0]}\n` : "");
  }, 250);
  return {
    [Symbol.dispose]() {
      clearInterval(watch);
      for (const child of relays) child.kill();
    },
  };
}

async function deploy(cluster: Cluster, admin: World) {
  const volume = join(admin.folder, "volume");
  mkdirSync(volume);
  const spec = { capacity: { storage: "100Gi" }, accessModes: ["ReadWriteOnce"], hostPath: { path: volume } };
  await cluster.api("POST", "/api/v1/persistentvolumes", { metadata: { name: "data" }, spec });
  const manifests = readFileSync(join(ROOT, "deploy/server.yaml"), "utf8")
    .replace("registry.example.com/tangle-server:1", SERVER_IMAGE)
    .replace('"registry.example.com/agents:1"', `"${IMAGE}", "requests": { "cpu": "10m", "memory": "32Mi" }`)
    .replace("envFrom:", `env: [{ name: KUBERNETES_SERVICE_PORT, value: "6443" }]\n          envFrom:`);
  admin.write(".", { "server.yaml": manifests });
  const model = `http://${SERVICE_ADDRESS}:${new URL(admin.model.url).port}`;
  await admin.sh(`chown 0:10001 ${volume}; chmod 2770 ${volume}
    kubectl apply -f server.yaml
    kubectl -n tangle-server create secret generic model-keys --from-literal ANTHROPIC_API_KEY=${REAL_KEY} --from-literal ANTHROPIC_BASE_URL=${model}
    kubectl -n tangle-server rollout status statefulset/tangle --timeout 90s || kubectl -n tangle-server logs tangle-0 >&2`);
}

export function serverTests(cluster: () => Cluster) {
  test("a batch and a graph finish through a killed server and a drained node, and a backup restores them", async () => {
    await using admin = createWorld({ env: { KUBECONFIG: cluster().adminConfig } });
    admin.env.PATH = `${KUBERNETES_BIN}:${admin.env.PATH}`;
    const kubectl = (line: string) => admin.sh(`kubectl -n tangle-server ${line}`);
    await loadServerImage(cluster(), admin);
    using _services = connectServices(cluster(), admin);
    await deploy(cluster(), admin);
    const isUp = () =>
      fetch(`${URL_OF_SERVICE}/health`).then(
        ({ ok }) => ok,
        () => false,
      );
    await until(isUp);
    const key = (await kubectl("exec tangle-0 -- tangle serve keys create --name alice")).trim();
    await using alice = createWorld({
      env: { TANGLE_BASE_URL: URL_OF_SERVICE, TANGLE_API_KEY: key, ANTHROPIC_API_KEY: undefined },
    });

    // Each piece of work writes a line. The second then waits to be killed, and the third until the server is stopping.
    const [began, held] = [[] as string[], new Set<string>()];
    const stopping = Promise.withResolvers<void>();
    admin.model.setScript(async ({ hasShell, userTexts, toolResults }) => {
      const name = /task \d|(?<=You are the ")step\d/.exec(userTexts.join())?.[0];
      if (!hasShell || !name) return { text: "Aside." };
      if (toolResults.length === 0) {
        began.push(name);
        return { shell: `echo '${name}' >> done.txt` };
      }
      if (/[12]$/.test(name) && !held.has(name)) {
        held.add(name);
        await (name.endsWith("1") ? new Promise(() => {}) : stopping.promise);
      }
      return { text: `Did ${name}` };
    });
    const repo = await alice.repo();
    const nodes = STEPS.map((id) => ({ id, profile: { harness: "claude-code" } }));
    const file = graphFile(alice, {
      nodes,
      entry: ["step0"],
      edges: STEPS.slice(1).map((id, before) => route(STEPS[before], id)),
    });
    const batch = alice.start(batchRun(4, "--from", repo, "--concurrency", "1", "--verify", "test -s done.txt"));
    const graph = alice.start(["graph", "run", file, "--cloud", "--json"], { cwd: repo });
    const whenHeld = async (count: number) => {
      const isDue = () => held.size >= count || batch.child.exitCode !== null || graph.child.exitCode !== null;
      await until(isDue).catch(() => until(isDue));
      expect([held.size, batch.output("stdout"), graph.output("stdout")]).toEqual([count, "", ""]);
    };

    await whenHeld(2);
    for (const pid of processesWith("tangle serve --runtime=kubernetes")) process.kill(pid, "SIGKILL");
    await kubectl("delete pod tangle-0 --grace-period 1");

    await whenHeld(4);
    const nodeOfServer = () => kubectl("get pod tangle-0 -o 'jsonpath={.spec.nodeName}'");
    const drained = await nodeOfServer();
    const draining = kubectl(`drain ${drained} --force --delete-emptydir-data`);
    await until(async () => !(await isUp()));
    stopping.resolve();
    await draining;

    const [ofBatch, ofGraph] = await Promise.all([batch.finished, graph.finished]);
    expect(await nodeOfServer()).not.toBe(drained);
    expect([ofBatch.exitCode, statuses(ofBatch.json)]).toEqual([0, Array(4).fill("passed")]);
    expect([ofGraph.exitCode, ofGraph.json.error]).toEqual([0, undefined]);
    const lines = async (...args: string[]) => (await alice.ok(args)).stdout.match(/(?<=^\+)\w.*/gm);
    const graphLines = () => lines("graph", "diff", ofGraph.json.runId);
    expect(await graphLines()).toEqual(STEPS);
    // Only the two turns that the kill cut short began again.
    expect(began.sort()).toEqual([0, 1, 1, 2, 3].flatMap((n) => [`step${n}`, `task ${n}`]).sort());

    await kubectl("exec tangle-0 -- tangle serve backup - > backup.tar.gz");
    await kubectl("exec -i tangle-0 -- env TANGLE_HOME=/data/restored tangle serve restore - < backup.tar.gz");
    await kubectl("set env statefulset/tangle TANGLE_HOME=/data/restored");
    await kubectl("rollout status statefulset/tangle --timeout 90s");
    await kubectl("exec tangle-0 -- rm -r /data/tangle");
    await until(isUp);
    expect(await graphLines()).toEqual(STEPS);
    alice.env.TANGLE_BASE_URL = undefined;
    await kubectl(`uncordon ${drained}`);
    await kubectl("delete statefulset tangle");
  }, 420_000);
}
