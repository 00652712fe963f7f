// A real two-node Kubernetes cluster. The control plane is in the tests' network namespace, and each node has its own.
import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { ROOT, until, writeFiles } from "../../support/world.ts";
import { DEBIAN_PATH, imageArchive, KUBERNETES_BIN } from "./paths.ts";
import { makeServiceFolder, type Service, startService } from "./service.ts";

export const NODES = ["node1", "node2"];
export const IMAGE = "localhost/tangle-test-agent:1";
/** It has no shell. */
export const PAUSE_IMAGE = "localhost/tangle-test-pause:1";
/** Where pods are told that the API is. Nothing listens there, as this cluster has no Services. */
export const SERVICE_ADDRESS = "10.96.0.1";
export const PODS = "/api/v1/namespaces/tangle/pods";

export const ADDRESS = "10.200.0.1";
const SERVER = `https://${ADDRESS}:6443`;
const ADMIN_TOKEN = "dummy-admin-token";
const env = { PATH: `${DEBIAN_PATH}:${KUBERNETES_BIN}` };

function sh(script: string, cwd: string) {
  const { success, stderr } = Bun.spawnSync(["sh", "-ec", script], { cwd, env });
  if (!success) throw new Error(`${script}\n${stderr}`);
}

export const kubeconfigOf = (cluster: object, user: object, namespace = "tangle") =>
  JSON.stringify({
    "current-context": "test",
    contexts: [{ name: "test", context: { cluster: "test", user: "test", namespace } }],
    clusters: [{ name: "test", cluster: { server: SERVER, ...cluster } }],
    users: [{ name: "test", user }],
  });

function startNode(parent: string, name: string, index: number) {
  const folder = join(parent, name);
  const address = `10.200.0.${10 + index}`;
  mkdirSync(folder);
  sh(
    `ip netns add ${name}
    ip link add ${name} type veth peer name eth0 netns ${name}
    ip link set ${name} master cluster up
    ip -n ${name} address add ${address}/24 dev eth0
    ip -n ${name} address add ${SERVICE_ADDRESS}/32 dev lo
    ip -n ${name} link set eth0 up
    ip -n ${name} link set lo up`,
    folder,
  );
  const ipam = { type: "host-local", subnet: `10.244.${index}.0/24`, routes: [{ dst: `${SERVICE_ADDRESS}/32` }] };
  writeFiles(folder, {
    "cni/pods.conflist": JSON.stringify({
      cniVersion: "1.0.0",
      name: "pods",
      plugins: [{ type: "bridge", bridge: "cni0", isGateway: true, ipam }],
    }),
    "containerd.toml": `version = 2
      disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
      grpc = { address = "${folder}/containerd.sock" }
      [plugins."io.containerd.grpc.v1.cri"]
      sandbox_image = "${PAUSE_IMAGE}"
      restrict_oom_score_adj = true
      disable_apparmor = true
      cni = { bin_dir = "/usr/lib/cni", conf_dir = "${folder}/cni" }`,
    "kubelet.json": JSON.stringify({
      apiVersion: "kubelet.config.k8s.io/v1beta1",
      kind: "KubeletConfiguration",
      address,
      authentication: { webhook: { enabled: false }, x509: { clientCAFile: join(parent, "ca.crt") } },
      authorization: { mode: "AlwaysAllow" },
      cgroupDriver: "cgroupfs",
      cgroupRoot: `/${name}`,
      failCgroupV1: false,
      failSwapOn: false,
      makeIPTablesUtilChains: false,
      oomScoreAdj: 0,
      resolvConf: "",
      imageGCHighThresholdPercent: 100,
      evictionHard: { "nodefs.available": "0%", "imagefs.available": "0%" },
      containerRuntimeEndpoint: `unix://${folder}/containerd.sock`,
    }),
  });
  const namespaces = ["--mount", "--pid", "--uts", "--fork", "--mount-proc", "--kill-child"];
  const script = ["sh", join(import.meta.dir, "node.sh"), name, address, imageArchive("cluster")];
  const command = ["nsenter", `--net=/run/netns/${name}`, "unshare", ...namespaces, ...script] as [string, ...string[]];
  return startService({ folder, command, env, isReady: () => true });
}

export async function startCluster() {
  const folder = makeServiceFolder("kubernetes");
  const services: Service[] = [];
  const serve = async (line: string, isReady: () => boolean | Promise<boolean> = () => true) => {
    services.push(await startService({ folder, env, isReady, command: line.split(/\s+/) as [string, ...string[]] }));
  };
  // One key signs and serves everything.
  sh(
    `ip link add cluster type bridge; ip address add ${ADDRESS}/24 dev cluster; ip link set cluster up
    key="-newkey rsa:2048 -nodes"
    openssl req -x509 $key -keyout ca.key -out ca.crt -subj /CN=test -addext subjectAltName=IP:${ADDRESS},IP:${SERVICE_ADDRESS}
    openssl req -x509 $key -keyout user.key -out user.crt -subj /O=tangle-users/CN=user -CA ca.crt -CAkey ca.key`,
    folder,
  );
  const read = (name: string) => readFileSync(join(folder, name), "utf8");
  const ca = read("ca.crt");
  writeFiles(folder, {
    "tokens.csv": `${ADMIN_TOKEN},admin,1,system:masters\n`,
    "admin.json": kubeconfigOf({ "certificate-authority": "ca.crt" }, { token: ADMIN_TOKEN }),
  });

  /** As the administrator. */
  async function api(method: string, path: string, body?: object) {
    const type = method === "PATCH" ? "application/merge-patch+json" : "application/json";
    const headers = { authorization: `Bearer ${ADMIN_TOKEN}`, "content-type": type };
    const response = await fetch(SERVER + path, { method, headers, body: JSON.stringify(body), tls: { ca } });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${text}`);
    return text === "ok" ? text : JSON.parse(text);
  }
  const answers = (path: string) => api("GET", path).then(Boolean, () => false);

  services.push(...(await Promise.all(NODES.map((name, index) => startNode(folder, name, index + 1)))));
  // Its data is in memory: a disk busy with images would stall it.
  await serve("etcd --data-dir=/run/etcd");
  await serve(
    `kube-apiserver --etcd-servers=http://127.0.0.1:2379 --bind-address=${ADDRESS} --advertise-address=${ADDRESS}
    --tls-cert-file=ca.crt --tls-private-key-file=ca.key --client-ca-file=ca.crt --token-auth-file=tokens.csv
    --authorization-mode=RBAC --service-account-key-file=ca.key --service-account-signing-key-file=ca.key
    --service-account-issuer=${SERVER} --service-cluster-ip-range=10.96.0.0/24 --kubelet-client-certificate=ca.crt
    --kubelet-client-key=ca.key --kubelet-preferred-address-types=InternalIP`,
    () => answers("/readyz"),
  );
  const component = "--kubeconfig=admin.json --leader-elect=false --secure-port=0";
  await serve(`kube-controller-manager ${component} --root-ca-file=ca.crt --service-account-private-key-file=ca.key`);
  await serve(`kube-scheduler ${component}`);

  sh(
    `${KUBERNETES_BIN}/kubectl --kubeconfig=admin.json --cache-dir=cache apply -f ${ROOT}/docs/kubernetes-rbac.yaml`,
    folder,
  );
  const accounts = "/api/v1/namespaces/tangle/serviceaccounts";
  const { token } = (await api("POST", `${accounts}/tangle/token`, { spec: { expirationSeconds: 7200 } })).status;
  await until(() => answers(`${accounts}/default`));
  const usableNodes = async () => (await api("GET", "/api/v1/nodes")).items.filter(({ spec }) => !spec.taints);
  await until(async () => (await usableNodes()).length === NODES.length).catch((thrown) => {
    throw new Error(`${thrown}\n${read("node1/nsenter.log").slice(-4000)}`);
  });

  return {
    api,
    ca,
    adminConfig: join(folder, "admin.json"),
    async importImage(archive: string) {
      const load = (node: string) =>
        Bun.$`ctr --address=${folder}/${node}/containerd.sock --namespace=k8s.io images import ${archive}`
          .env(env)
          .quiet();
      await Promise.all(NODES.map(load));
    },
    /** These two have the documented role, and nothing more. */
    token: token as string,
    certificate: { cert: read("user.crt"), key: read("user.key") },
    /** Those that carry the label and are not being deleted. */
    async pods(label = "tangle.managed") {
      const { items } = await api("GET", `${PODS}?labelSelector=${label}`);
      return items.filter(({ metadata }) => !metadata.deletionTimestamp);
    },
    async [Symbol.asyncDispose]() {
      await Promise.all(services.map((service) => service.kill()));
      sh(`ip link delete cluster; ${NODES.map((name) => `ip netns delete ${name}`).join(";")}`, folder);
      for (const path of [folder, "/run/etcd"]) rmSync(path, { recursive: true, force: true, maxRetries: 10 });
    },
  };
}

export type Cluster = Awaited<ReturnType<typeof startCluster>>;
