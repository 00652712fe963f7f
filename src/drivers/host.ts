import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { type CallerEnv, selfCommand } from "../base/local-engine.ts";
import { endTree, members } from "../base/process-tree.ts";
import { type Driver, refuseFlags } from "./driver.ts";
import { spawnGuest } from "./guest-process.ts";
import { ensurePrivateCopy, filesInCopy } from "./private-copy.ts";
import { homeFiles, toolVariables } from "./tool-variables.ts";

const NO_ISOLATION =
  "The host runtime does not isolate: the agent works on a private copy, but can reach all of your files, keys and network.";

const HAS_PROC = process.platform === "linux";

const proxyVariables = (caller: CallerEnv): Record<string, string> =>
  Object.fromEntries(Object.entries(caller).filter(([name]) => /_proxy$/i.test(name))) as Record<string, string>;

/** A private copy with no isolation, for machines that forbid namespaces. */
export const hostDriver: Driver = {
  id: "host",
  isolatesNetwork: false,
  usesHostTools: true,

  check: async () => "a private copy with no isolation; used only when named",

  accept({ environment, resources, network }) {
    refuseFlags("host", "it has no isolation", {
      "--environment": environment,
      "--cpu": resources.cpuCores,
      "--memory": !HAS_PROC && resources.memoryMB,
      "--max-processes": resources.maxProcesses,
      "--accelerator-kind or --accelerator-count": resources.accelerator,
      "--network none": network.mode === "none",
      "--allow-host": network.allowHosts.length > 0,
    });
  },

  async start(spec, caller, guestId) {
    const files = await ensurePrivateCopy(spec);
    const layout = { workspace: join(files, "workspace"), home: join(files, "home") };
    const TMPDIR = join(spec.dir, "tmp");
    await mkdir(TMPDIR, { recursive: true });
    const proxies = proxyVariables(caller);
    // The gateway's bridge is on loopback, which the user's proxy cannot reach.
    const direct = ["localhost,127.0.0.1", caller.no_proxy ?? caller.NO_PROXY].filter(Boolean).join(",");
    const env = {
      ...toolVariables(caller, spec.sourcePath, layout.workspace),
      ...proxies,
      NO_PROXY: direct,
      no_proxy: direct,
      TMPDIR,
    };
    const guest = spawnGuest(selfCommand("guest"), env);
    const tree = { job: `${guestId}/` };
    const { folders, filledAtMs } = filesInCopy(spec);
    return {
      ...guest,
      layout,
      env,
      home: { files: homeFiles(caller), links: {} },
      warnings: [NO_ISOLATION],
      footprint: () => ({
        folders: [...folders, TMPDIR],
        filledAtMs,
        memoryFolders: [],
        processes: HAS_PROC ? () => [...members(tree)].map((pid) => `/proc/${pid}`) : undefined,
        kill: () => endTree(tree, 0),
      }),
      async stop() {
        await guest.stop();
        // With no namespace, processes outlive a killed guest, so find and end them.
        await endTree(tree, 0);
      },
    };
  },
};
