// A sandbox's folder in the home, which may have been copied, or restored without all that it needs.
import { driverFor } from "../drivers/registry.ts";
import { originalHome, sandboxFolder } from "../store/record-copy.ts";
import type { SandboxRecord } from "../store/store.ts";

/** In a container's volumes or in a pod, so that a copy of the home has no copy of them. */
function hasFilesElsewhere(home: string, { id, blueprint }: SandboxRecord): boolean {
  const driver = driverFor(blueprint.runtime);
  return driver.isOut?.(sandboxFolder(home, id)) ?? !driver.usesHostTools;
}

/** The other home whose container or pod this is. This one must not touch it. */
export const otherOwner = (home: string, record: SandboxRecord): string | undefined =>
  hasFilesElsewhere(home, record) ? originalHome(home, record.id) : undefined;
