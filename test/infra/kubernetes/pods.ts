// What a sandbox's pod is, and what the user hears when there cannot be one.
import { expect, test } from "bun:test";
import { useWorld } from "../../drivers/contract.ts";
import { until } from "../../support/world.ts";
import { type Cluster, NODES, PAUSE_IMAGE, SERVICE_ADDRESS } from "../support/cluster.ts";
import { clusterWorld, configure } from "../support/cluster-world.ts";

const POLICY = "/apis/networking.k8s.io/v1/namespaces/tangle/networkpolicies/tangle-deny-all";

export function podTests(cluster: () => Cluster) {
  const current = useWorld(() => clusterWorld(cluster()));
  const podOf = async (box: string) => (await cluster().pods(`tangle.sandbox=${box}`))[0];
  async function refusal(settings: object, ...flags: string[]) {
    configure(current(), settings);
    const { exitCode, json } = await current().tangle(["sandbox", "create", "--json", ...flags]);
    return `${exitCode} ${json.error?.what}: ${json.error?.cause}`;
  }

  test("a pod is limited, labelled, denied the network and a token, and placed by its accelerator and class", async () => {
    await cluster().api("POST", "/apis/node.k8s.io/v1/runtimeclasses", { metadata: { name: "vm" }, handler: "runc" });
    await cluster().api("PATCH", "/api/v1/nodes/node2", { metadata: { labels: { card: "big" } } });
    const gpus = { "nvidia.com/gpu": "2" };
    await cluster().api("PATCH", "/api/v1/nodes/node2/status", { status: { capacity: gpus, allocatable: gpus } });
    const kind = (card: string, memoryGB: number) => ({ resource: "nvidia.com/gpu", nodeSelector: { card }, memoryGB });
    configure(current(), { firecrackerRuntimeClass: "vm", accelerators: { s: kind("small", 16), b: kind("big", 80) } });
    const box = await current().create(
      ...["--runtime", "firecracker", "--memory", "300", "--accelerator-memory", "40"],
    );
    const { metadata, spec } = await podOf(box);
    expect(metadata.labels).toEqual({
      "tangle.managed": "true",
      "tangle.sandbox": box,
      "tangle.home": expect.any(String),
    });
    expect(spec).toMatchObject({ runtimeClassName: "vm", nodeName: "node2", activeDeadlineSeconds: 86_400 });
    expect(spec.containers[0].resources).toEqual({
      requests: { cpu: "10m", memory: "300Mi", "nvidia.com/gpu": "1" },
      limits: { cpu: "2", memory: "300Mi", "nvidia.com/gpu": "1" },
    });
    expect((await cluster().api("GET", POLICY)).spec).toEqual({
      podSelector: { matchLabels: { "tangle.managed": "true" } },
      policyTypes: ["Ingress", "Egress"],
    });
    const script = "whoami; pwd; echo ~ $FROM_IMAGE; env | grep KUBERNETES; test ! -e /var/run/secrets";
    expect(await current().exec(box, script)).toBe("agent\n/workspace\n/home/agent yes\n");
  });

  test("a GPU is taken away when its lease ends, and the files stay", async () => {
    const box = await current().create("--gpu-max-lifetime", "1h");
    const gpusOf = async () => (await podOf(box)).spec.containers[0].resources.limits["nvidia.com/gpu"];
    const leases = async () => (await current().ok(["sandbox", "gpu", "list", box, "--json"])).json;
    await current().exec(box, "touch kept");
    expect(await gpusOf()).toBe("1");
    await current().ok(["sandbox", "gpu", "detach", box, (await leases())[0].id]);
    const { exitCode, stderr } = await current().tangle([
      "sandbox",
      "gpu",
      "run",
      box,
      "--max-lifetime",
      "12",
      "--",
      "sleep 600",
    ]);
    expect([exitCode > 0, stderr]).toEqual([true, expect.stringContaining("lease ended")]);
    expect([await current().exec(box, "ls"), await gpusOf()]).toEqual(["kept\n", undefined]);
    expect(await leases()).toMatchObject([{ status: "ended" }, { status: "ended", billedSeconds: 12 }]);
  });

  test("what is not set up is refused by name", async () => {
    expect(await refusal({ image: undefined })).toStartWith("69 The kubernetes runtime has no image");
    expect(await refusal({}, "--runtime", "firecracker")).toStartWith("69 The firecracker runtime is not set up");
    expect(await refusal({}, "--accelerator-kind", "tpu")).toMatch(/^64 .*--accelerator-kind tpu/);
    expect(await refusal({ runtimeClass: "none" })).toMatch(/^69 .*RuntimeClass "none" not found/);
  });

  test("a pod that cannot start says why", async () => {
    expect(await refusal({ pendingSeconds: 1 }, "--cpu", "900")).toMatch(/^69 .*no room.*Insufficient cpu/);
    // The nodes' own loopback, where no registry is.
    expect(await refusal({}, "--environment", "127.0.0.1:1/none:1")).toMatch(/^69 .*could not pull.*refused/);
    expect(await refusal({}, "--environment", PAUSE_IMAGE)).toMatch(/^69 .*could not start as a sandbox.*"sh"/);
  });

  test("a NetworkPolicy that was opened up is refused", async () => {
    await cluster().api("PATCH", POLICY, { spec: { egress: [{}] } });
    const said = await refusal({});
    await cluster().api("DELETE", POLICY);
    expect(said).toStartWith("69 The NetworkPolicy tangle-deny-all has been changed");
  });

  test("a cluster that does not enforce the policy gives a warning, and cannot honour --network none", async () => {
    const listen = ["socat", "-d", "-d", `TCP-LISTEN:443,bind=${SERVICE_ADDRESS},fork`, "/dev/null"];
    const listener = current().spawn(["nsenter", `--net=/run/netns/${NODES[0]}`, ...listen]);
    await until(() => listener.output("stderr").includes("listening"));
    const settings = { nodeSelector: { "kubernetes.io/hostname": NODES[0] } };
    const said = await refusal(settings, "--network", "none");
    listener.child.kill();
    expect(said).toMatch(/^64 .*cannot honour --network none/);
    expect((await current().ok(["sandbox", "create"])).stderr).toContain("past its NetworkPolicy");
  });
}
