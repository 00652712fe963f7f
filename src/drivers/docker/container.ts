import type { Resources } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { DEFAULTS } from "../../base/names.ts";
import { LAYOUT, LOW_PORTS_SYSCTL, type SandboxSpec, type TaskPlace, taskPlaceOf } from "../driver.ts";
import { SANDBOX_USER } from "../sandbox-user.ts";
import type { Endpoint } from "./endpoint.ts";
import { GUEST_PROGRAM } from "./guest-image.ts";

const CPU_PERIOD_US = 100_000;
const GPU_VENDORS = ["nvidia", "amd"];

interface DockerTask extends TaskPlace {
  home: string;
  /** The guest, which is in one of `mounts`. */
  program: string;
  mounts: string[];
}

/** Stored with the sandbox: its files stay on that daemon, whichever the user's context names later. */
export interface Machine {
  endpoint: Endpoint;
  imageId: string;
  /** A devcontainer's own variables. */
  env?: Record<string, string>;
  task?: DockerTask;
}

export const containerName = (id: string): string => `tangle-${id}`;
export const volumeNames = (id: string): { workspace: string; home: string } => ({
  workspace: `tangle-${id}-workspace`,
  home: `tangle-${id}-home`,
});
export const labelsOf = (id: string): Record<string, string> => ({ "tangle.managed": "true", "tangle.sandbox": id });

export function gpuVendor(kind = "nvidia"): string {
  const vendor = GPU_VENDORS.find((name) => kind === name || kind.startsWith(`${name}-`));
  if (vendor) return vendor;
  throw new TangleError("UNSUPPORTED", `The docker runtime cannot honour --accelerator-kind ${kind}`, {
    nextStep: `Use a kind that starts with ${GPU_VENDORS.join(" or ")}.`,
  });
}

function gpuConfig({ accelerator }: Resources, daemonName: string): object {
  if (!accelerator) return {};
  const { kind, count = 1 } = accelerator;
  const vendor = gpuVendor(kind);
  if (daemonName !== "Podman") return { DeviceRequests: [{ Driver: vendor, Count: count, Capabilities: [["gpu"]] }] };
  // Podman drops device requests without a word, but takes CDI names as devices.
  return { Devices: Array.from({ length: count }, (_, index) => ({ PathOnHost: `${vendor}.com/gpu=${index}` })) };
}

/**
 * A container is made at each start and removed at each stop. The files are in named volumes, which
 * `docker system prune` leaves alone, and nothing is mounted from the daemon's machine.
 */
export function containerConfig(spec: SandboxSpec, image: string, daemonName: string): object {
  const { id, resources } = spec;
  const { cpuCores, memoryMB, maxProcesses = DEFAULTS.maxProcesses } = resources;
  const volumes = volumeNames(id);
  const memory = memoryMB && memoryMB * 1024 * 1024;
  const config = {
    Image: image,
    Entrypoint: [GUEST_PROGRAM],
    Cmd: ["internal", "guest"],
    User: `${SANDBOX_USER.uid}:${SANDBOX_USER.gid}`,
    WorkingDir: "/",
    Hostname: "sandbox",
    Labels: labelsOf(id),
    Healthcheck: { Test: ["NONE"] },
    // Stdin closes when the engine's connection does, and the guest then exits.
    OpenStdin: true,
    StdinOnce: true,
    AttachStdin: true,
    AttachStdout: true,
    AttachStderr: true,
    HostConfig: {
      AutoRemove: true,
      Init: true,
      NetworkMode: "none",
      Sysctls: { [LOW_PORTS_SYSCTL]: "0" },
      // Podman refuses this, and keeps the image's resolv.conf.
      ...(daemonName !== "Podman" && { Dns: ["127.0.0.1"] }),
      CapDrop: ["ALL"],
      SecurityOpt: ["no-new-privileges"],
      // Stdout is the channel: a log would hold every file and model call.
      LogConfig: { Type: "none" },
      // Browsers under test need more than the usual 64 MB.
      ShmSize: 1024 * 1024 * 1024,
      Binds: [`${volumes.workspace}:${LAYOUT.workspace}:nocopy`, `${volumes.home}:${LAYOUT.home}`],
      PidsLimit: maxProcesses,
      ...(memory && { Memory: memory, MemorySwap: memory }),
      ...(cpuCores && { CpuPeriod: CPU_PERIOD_US, CpuQuota: Math.round(cpuCores * CPU_PERIOD_US) }),
      ...gpuConfig(resources, daemonName),
    },
  };
  const task = taskPlaceOf<DockerTask>(spec);
  if (!task) return config;
  // Tasks count on being root with Docker's usual capabilities. Their work is anywhere in the container, so that is kept.
  const { CapDrop, SecurityOpt, ...shared } = config.HostConfig;
  const HostConfig = { ...shared, AutoRemove: false, Binds: task.mounts };
  return { ...config, Entrypoint: [task.program], User: "0:0", HostConfig };
}
