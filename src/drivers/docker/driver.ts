import { existsSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import type { Resources } from "../../api/sandbox.ts";
import { TangleError } from "../../base/errors.ts";
import { Tail } from "../../base/tail.ts";
import { defaultMemoryMB } from "../../limits/machine.ts";
import { packEntries } from "../../workspace/tree/archive.ts";
import { type Driver, LAYOUT, refuseFlags, type SandboxSpec, SILENT } from "../driver.ts";
import { checkImageName, explainGuestFailure, ifExists, ifMissing, imageEnvironment, statusOf } from "../image.ts";
import { hostPlatform } from "../linux-guest/platform.ts";
import { containerConfig, containerName, gpuVendor, labelsOf, type Machine, volumeNames } from "./container.ts";
import { type Daemon, demultiplex, findDaemon, reach } from "./daemon.ts";
import { ensureGuestImage, ownedFolder } from "./guest-image.ts";
import { findImage } from "./images.ts";

const REMOVAL_TIMEOUT_MS = 30_000;
const EVENTS_TIMEOUT_MS = 2000;

/** The daemon may be removing the same thing by itself, and then answers that it is in use. */
async function removeWithRetries(daemon: Daemon, path: string): Promise<void> {
  const signal = AbortSignal.timeout(REMOVAL_TIMEOUT_MS);
  for (; ; await Bun.sleep(25)) {
    try {
      await daemon.json("DELETE", path, { query: { force: "1", v: "1" }, signal }).catch(ifMissing);
      return;
    } catch (thrown) {
      if (signal.aborted || !statusOf(thrown)) throw thrown;
    }
  }
}

async function removeEverything(daemon: Daemon, id: string): Promise<void> {
  await removeWithRetries(daemon, `/containers/${containerName(id)}`);
  await Promise.all(Object.values(volumeNames(id)).map((name) => removeWithRetries(daemon, `/volumes/${name}`)));
}

async function prepareVolumes(daemon: Daemon, { id }: SandboxSpec, filled: boolean): Promise<void> {
  const { workspace, home } = volumeNames(id);
  if (!filled) await removeEverything(daemon, id);
  else if (await daemon.json("GET", `/volumes/${workspace}`).catch(ifMissing)) {
    await removeWithRetries(daemon, `/containers/${containerName(id)}`);
  } else {
    // The daemon would make an empty one, and the diff would then delete every file.
    throw new TangleError("INVALID_STATE", "This sandbox's files are gone", {
      cause: `its volume ${workspace} was removed from ${daemon.endpoint.host}`,
      fix: `tangle sandbox delete ${id} --force`,
    });
  }
  const create = (Name: string): Promise<unknown> =>
    daemon.json("POST", "/volumes/create", { json: { Name, Labels: labelsOf(id) } }).catch(ifExists);
  await Promise.all([create(workspace), create(home)]);
}

const stopContainer = (daemon: Daemon, id: string): Promise<unknown> =>
  daemon.json("POST", `/containers/${containerName(id)}/stop`, {
    query: { t: "0" },
    signal: AbortSignal.timeout(REMOVAL_TIMEOUT_MS),
  });

/** A task's files are its container's. Returns the container's id. */
async function keptContainer(daemon: Daemon, id: string): Promise<string> {
  const found = await daemon.json<{ Id: string }>("GET", `/containers/${containerName(id)}/json`).catch(ifMissing);
  if (!found) {
    throw new TangleError("INVALID_STATE", "This sandbox's files are gone", {
      cause: `its container ${containerName(id)} was removed from ${daemon.endpoint.host}`,
    });
  }
  await stopContainer(daemon, id);
  return found.Id;
}

async function limitWarnings(daemon: Daemon, { cpuCores, maxProcesses, accelerator }: Resources): Promise<string[]> {
  const kind = accelerator?.kind;
  const gpu =
    kind && kind !== gpuVendor(kind) ? [`${daemon.name} chooses a GPU by vendor only, so it may not be ${kind}.`] : [];
  const info = await daemon.info();
  const unheld = [cpuCores && !info.CpuCfsQuota && "--cpu", maxProcesses && !info.PidsLimit && "--max-processes"];
  return [
    ...gpu,
    ...unheld.filter(Boolean).map((flag) => `${flag} is not enforced: ${daemon.name} has no control group for it.`),
  ];
}

/** The container has removed itself by now, so only the daemon's recent events can tell. Podman has none for it. */
async function ranOutOfMemory(daemon: Daemon, containerId: string, wasNearLimit: boolean): Promise<boolean> {
  const filters = JSON.stringify({ container: [containerId], event: ["oom"] });
  const query = { filters, since: "1", until: String(Date.now() / 1000) };
  const event = daemon.open("GET", "/events", { query, signal: AbortSignal.timeout(EVENTS_TIMEOUT_MS) });
  return event.then(text).then(
    (said) => said.includes(containerId) || (wasNearLimit && daemon.name === "Podman"),
    () => false,
  );
}

/** A container on Docker or Podman, which may be on another machine. */
export const dockerDriver: Driver = {
  id: "docker",
  isolatesNetwork: true,
  usesHostTools: false,

  async check(caller) {
    const { name, version, endpoint } = await findDaemon(caller);
    return `${name} ${version} at ${endpoint.host}`;
  },

  hasDefaultImage: async (caller) => (await findImage(await findDaemon(caller))) !== undefined,

  accept({ environment, resources }) {
    checkImageName(environment, "tangle environments list");
    refuseFlags("docker", "it cannot choose a GPU by its size", {
      "--accelerator-memory": resources.accelerator?.memoryGB,
    });
    gpuVendor(resources.accelerator?.kind);
  },

  async prepare({ environment }, preparation, project) {
    const daemon = await findDaemon(preparation.caller);
    const { chooseImage } = await import("./project-image.ts");
    const { image, env, warnings } = await chooseImage(daemon, environment, project, preparation);
    const { platform } = await ensureGuestImage(daemon, image, preparation);
    const machine: Machine = { endpoint: daemon.endpoint, imageId: image.Id, env };
    return { machine, hostPlatform: platform === hostPlatform(), warnings };
  },

  prepareTask: async (task, preparation) => (await import("./task.ts")).prepareTask(task, preparation),

  async start(spec, caller) {
    const { endpoint, imageId, env, task } = spec.machine as Machine;
    const daemon = await reach(endpoint, caller);
    const image = await findImage(daemon, imageId);
    if (!image) {
      throw new TangleError("RUNTIME_UNAVAILABLE", "The image that this sandbox was made from has been removed", {
        cause: `${endpoint.host} has no ${imageId}`,
        nextStep: `Pull or load it again. The sandbox's files are safe in the volume ${volumeNames(spec.id).workspace}.`,
      });
    }
    const preparation = { home: spec.home, caller, progress: SILENT, signal: new AbortController().signal };
    const tag = task ? imageId : (await ensureGuestImage(daemon, image, preparation)).tag;
    const filledMark = join(spec.dir, "filled");
    const filled = existsSync(filledMark);
    const warnings = await limitWarnings(daemon, spec.resources);
    if (!task) await prepareVolumes(daemon, spec, filled);
    else if (!filled) await removeWithRetries(daemon, `/containers/${containerName(spec.id)}`);

    const name = containerName(spec.id);
    const container = `/containers/${name}`;
    const { MemTotal, MemoryLimit } = await daemon.info();
    // Where the daemon cannot hold the limit, the guest's watch does.
    const memoryMB = MemoryLimit ? (spec.resources.memoryMB ?? defaultMemoryMB(MemTotal)) : undefined;
    const config = containerConfig({ ...spec, resources: { ...spec.resources, memoryMB } }, tag, daemon.name);
    const create = (): Promise<{ Id: string }> =>
      daemon.json("POST", "/containers/create", { query: { name }, json: config });
    const Id = task && filled ? await keptContainer(daemon, spec.id) : (await create()).Id;
    if (task) await writeFile(filledMark, "");
    // A new empty volume belongs to root, so give the workspace to the sandbox's user.
    const tar = filled || task ? undefined : packEntries([ownedFolder(LAYOUT.workspace)]);
    if (tar) await daemon.json("PUT", `${container}/archive`, { query: { path: "/" }, tar });
    const socket = await daemon.hijack(`${container}/attach`, { stream: "1", stdin: "1", stdout: "1", stderr: "1" });
    socket.on("error", () => {});
    const stop = async (): Promise<void> => {
      // With the daemon gone there is nothing to ask; the next start or the deletion removes what is left.
      await (task ? stopContainer(daemon, spec.id) : removeWithRetries(daemon, container)).catch(() => {});
      socket.destroy();
    };
    await daemon.json("POST", `${container}/start`).catch(async (thrown) => {
      await stop();
      const { cause } = TangleError.from(thrown).advice;
      const nextStep =
        spec.resources.accelerator && "A GPU needs its vendor's container toolkit on the daemon's machine.";
      throw new TangleError("RUNTIME_UNAVAILABLE", `${daemon.name} could not start the sandbox`, { cause, nextStep });
    });

    const stderr = new Tail(2000);
    return {
      transport: {
        incoming: demultiplex(socket, (bytes) => stderr.add(bytes)),
        write: (bytes) => void socket.write(bytes),
      },
      layout: task ? { workspace: task.workdir, home: task.home } : LAYOUT,
      env: { ...imageEnvironment(image.Config?.Env ?? []), ...env },
      warnings,
      onFilled: filled || task ? undefined : () => writeFile(filledMark, ""),
      ranOutOfMemory: (wasNearLimit) => ranOutOfMemory(daemon, Id, wasNearLimit),
      stop,
      diagnose: async () => explainGuestFailure(stderr.text()),
    };
  },

  async remove(spec, caller) {
    await removeEverything(await reach((spec.machine as Machine).endpoint, caller), spec.id);
  },
};
