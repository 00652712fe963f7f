import type { Driver } from "../driver.ts";
import { checkImageName } from "../image.ts";
import { locationOf } from "./saved-files.ts";

/** Loaded on first use, so that an engine that never meets a cluster does not pay for it. */
const runtime = () => import("./runtime.ts");

/** A pod for each running sandbox. `firecracker` is the same with a RuntimeClass that makes each pod a microVM. */
const podDriver = (id: "kubernetes" | "firecracker"): Driver => ({
  id,
  isolatesNetwork: true,
  usesHostTools: false,
  check: async (caller, home) => (await runtime()).check(id, caller, home),
  accept: ({ environment }) => checkImageName(environment),
  prepare: async (requirements, preparation) => (await runtime()).prepare(id, requirements, preparation),
  start: async (spec, caller) => (await runtime()).start(spec, caller),
  concurrency: async (home) => (await (await runtime()).settingsOf(home)).concurrency,
  hasUnfetchedFiles: (dir) => locationOf(dir).pod !== undefined,
  fetchFiles: async (spec, caller) => new (await runtime()).PodSandbox(spec, caller).fetchFiles(),
  acceptLoss: async (spec) => (await runtime()).acceptLoss(spec),
  remove: async (spec, caller) => new (await runtime()).PodSandbox(spec, caller).release(),
});

export const kubernetesDriver: Driver = podDriver("kubernetes");
export const firecrackerDriver: Driver = podDriver("firecracker");
