import type { CallerEnv } from "../../base/local-engine.ts";
import type { Driver, SandboxSpec } from "../driver.ts";
import { checkImageName } from "../image.ts";
import { acceptLoss, locationOf } from "./saved-files.ts";

/** Loaded on first use, so that an engine that never meets a cluster does not pay for it. */
const runtime = () => import("./runtime.ts");
const sandboxOf = async (spec: SandboxSpec, caller: CallerEnv) => new (await runtime()).PodSandbox(spec, caller);

/** A pod for each running sandbox. `firecracker` is the same with a RuntimeClass that makes each pod a microVM. */
export const podDriver = (id: "kubernetes" | "firecracker"): Driver => ({
  id,
  isolatesNetwork: true,
  usesHostTools: false,
  check: async (caller, home) => (await runtime()).check(id, caller, home),
  accept: ({ environment }) => checkImageName(environment),
  prepare: async (requirements, preparation) => (await runtime()).prepare(id, requirements, preparation),
  start: async (spec, caller) => (await sandboxOf(spec, caller)).start(),
  concurrency: async (home) => (await (await runtime()).settingsOf(home)).concurrency,
  hasUnfetchedFiles: (dir) => locationOf(dir).pod !== undefined,
  fetchFiles: async (spec, caller) => (await sandboxOf(spec, caller)).fetchFiles(),
  acceptLoss: async (spec) => acceptLoss(spec.dir),
  remove: async (spec, caller) => (await sandboxOf(spec, caller)).release(),
});
