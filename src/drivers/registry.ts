import { TangleError } from "../base/errors.ts";
import type { CallerEnv } from "../base/local-engine.ts";
import { RUNTIME_IDS, type RuntimeId } from "../base/names.ts";
import { dockerDriver } from "./docker/driver.ts";
import type { Driver } from "./driver.ts";
import { hostDriver } from "./host.ts";
import { podDriver } from "./kubernetes/driver.ts";
import { localDriver } from "./local/driver.ts";

const BY_RUNTIME: Record<RuntimeId, Driver> = {
  local: localDriver,
  docker: dockerDriver,
  kubernetes: podDriver("kubernetes"),
  firecracker: podDriver("firecracker"),
  host: hostDriver,
};

export const DRIVERS: readonly Driver[] = Object.values(BY_RUNTIME);
export const driverFor = (runtime: RuntimeId): Driver => BY_RUNTIME[runtime];

/** The named runtime, else TANGLE_RUNTIME, else the platform's. Never `host` unless it was named. */
export function chooseDriver(runtime: RuntimeId | undefined, caller: CallerEnv): Driver {
  const name = runtime ?? (caller.TANGLE_RUNTIME || (process.platform === "linux" ? "local" : "docker"));
  const known = RUNTIME_IDS.find((id) => id === name);
  if (known) return driverFor(known);
  throw new TangleError("USAGE", `TANGLE_RUNTIME is "${name}", which is not a runtime`, {
    nextStep: `Set it to one of ${RUNTIME_IDS.join(", ")}.`,
  });
}
