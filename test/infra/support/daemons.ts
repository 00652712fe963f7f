// Real container daemons, each with its own socket, settings and data.
import { existsSync, mkdirSync, readFileSync, rmSync } from "node:fs";
import { basename, join } from "node:path";
import { writeFiles } from "../../support/world.ts";
import { DEBIAN_PATH, imageArchive } from "./paths.ts";
import { makeServiceFolder, type Service, startService } from "./service.ts";

export type ImageName = "tools" | "base" | "musl";

const API_VERSION = "v1.41";
const IMAGE_PATH = `/usr/local/sbin:/usr/local/bin:${DEBIAN_PATH}`;

/** Sockets need short paths, so they go in /run, which is private to the test run. */
function makeFolders(name: string) {
  const folder = makeServiceFolder(name);
  const runFolder = join("/run", basename(folder));
  mkdirSync(runFolder);
  return { folder, runFolder, socket: join(runFolder, "api.sock") };
}

function removeWithMounts(folder: string) {
  const mountPoints = readFileSync("/proc/self/mounts", "utf8")
    .split("\n")
    .map((line) => line.split(" ")[1] ?? "");
  for (const path of mountPoints.reverse()) if (path.startsWith(`${folder}/`)) Bun.spawnSync(["umount", "-l", path]);
  rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
}

interface DaemonOptions extends ReturnType<typeof makeFolders> {
  command: [string, ...string[]];
  env?: Record<string, string>;
  /** What the daemon relies on, and which outlives its crashes. */
  backend?: Service;
}

async function startDaemon({ folder, runFolder, socket, command, env, backend }: DaemonOptions) {
  /** `path` is without the API version. */
  const api = (path: string, init?: RequestInit) =>
    fetch(`http://daemon/${API_VERSION}${path}`, { keepalive: false, ...init, unix: socket });
  const isReady = () =>
    api("/_ping").then(
      ({ ok }) => ok,
      () => false,
    );
  const start = () => startService({ folder, command, env, isReady });
  let service = await start();

  async function restart() {
    await service.kill();
    service = await start();
  }

  async function importImage(name: ImageName) {
    const tag = `localhost/tangle-test-${name}:latest`;
    const exists = async () => (await api(`/images/${tag}/json`)).ok;
    if (await exists()) return tag;
    const query = new URLSearchParams({ fromSrc: "-", repo: tag, changes: `ENV PATH=${IMAGE_PATH}` });
    const response = await api(`/images/create?${query}`, { method: "POST", body: Bun.file(imageArchive(name)) });
    const progress = await response.text();
    if (!(await exists())) throw new Error(`Could not import ${name}: ${progress}`);
    return tag;
  }

  /** Containers outlive their daemon. */
  async function removeContainers() {
    if (service.hasEnded()) await restart();
    const containers = (await (await api("/containers/json?all=1")).json()) as { Id: string }[];
    for (const { Id } of containers) {
      await api(`/containers/${Id}/kill`, { method: "POST" });
      await api(`/containers/${Id}?force=1`, { method: "DELETE" });
    }
  }

  return {
    host: `unix://${socket}`,
    socket,
    api,
    importImage,
    /** Ends the daemon as a crash would. */
    kill: () => service.kill(),
    /** Kills the daemon if it runs, and starts it on the same data and socket. */
    restart,
    async [Symbol.asyncDispose]() {
      await removeContainers();
      await service.kill();
      await backend?.kill();
      for (const path of [runFolder, folder]) removeWithMounts(path);
    },
  };
}

export type Daemon = Awaited<ReturnType<typeof startDaemon>>;

/** Left to itself, dockerd would use the system's containerd, or start one that writes to /opt. */
async function startContainerd(folder: string, runFolder: string) {
  const address = join(runFolder, "containerd.sock");
  writeFiles(folder, {
    "containerd.toml": `version = 2
      root = "${folder}/containerd"
      state = "${runFolder}/containerd"
      disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
      [grpc]
      address = "${address}"`,
  });
  const isReady = () => existsSync(address);
  return { address, ...(await startService({ folder, command: ["containerd", "--config=containerd.toml"], isReady })) };
}

export async function startDockerd(): Promise<Daemon> {
  const folders = makeFolders("dockerd");
  const { folder, runFolder, socket } = folders;
  const backend = await startContainerd(folder, runFolder);
  const settings = {
    hosts: [`unix://${socket}`],
    containerd: backend.address,
    "data-root": join(folder, "data"),
    "exec-root": join(runFolder, "exec"),
    pidfile: join(runFolder, "dockerd.pid"),
    bridge: "none",
    iptables: false,
    "ip-forward": false,
    "ip-masq": false,
  };
  writeFiles(folder, { "daemon.json": JSON.stringify(settings) });
  return startDaemon({ ...folders, backend, command: ["dockerd", "--config-file=daemon.json"] });
}

export async function startPodman(): Promise<Daemon> {
  const folders = makeFolders("podman");
  const { folder, runFolder, socket } = folders;
  writeFiles(folder, {
    // Podman's own ulimits need CAP_SYS_RESOURCE, and crun refuses a hybrid control group layout.
    "containers.conf": `[containers]
      default_ulimits = ["nofile=4096:4096", "nproc=4096:4096"]
      netns = "none"
      log_driver = "k8s-file"
      [engine]
      runtime = "runc"
      cgroup_manager = "cgroupfs"
      events_logger = "file"
      lock_type = "file"
      tmp_dir = "${runFolder}/tmp"
      image_copy_tmp_dir = "${folder}"
      [network]
      network_config_dir = "${folder}/networks"`,
    "storage.conf": `[storage]
      driver = "overlay"
      graphroot = "${folder}/data"
      runroot = "${runFolder}/storage"`,
    "registries.conf": "",
  });
  const env = {
    CONTAINERS_CONF: join(folder, "containers.conf"),
    CONTAINERS_STORAGE_CONF: join(folder, "storage.conf"),
    CONTAINERS_REGISTRIES_CONF: join(folder, "registries.conf"),
  };
  return startDaemon({ ...folders, env, command: ["podman", "system", "service", "--time=0", `unix://${socket}`] });
}
