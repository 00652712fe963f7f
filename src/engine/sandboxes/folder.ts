// A sandbox's folder in the home, which may have been copied, or restored without all that it needs.
import { existsSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { driverFor } from "../../drivers/registry.ts";
import { originalHome, sandboxFolder, writeRecordCopy } from "../store/record-copy.ts";
import type { SandboxRecord } from "../store/store.ts";
import { layersOf } from "../store/templates.ts";

/** Whether its files are in a container's volumes or a pod, which copying the Tangle home does not copy. */
export function hasFilesElsewhere(home: string, { id, template }: SandboxRecord): boolean {
  const driver = driverFor(template.runtime);
  return driver.hasUnfetchedFiles?.(sandboxFolder(home, id)) ?? !driver.usesHostTools;
}

/** The other home whose container or pod this is. This one must not touch it. */
export const otherOwner = (home: string, record: SandboxRecord): string | undefined =>
  hasFilesElsewhere(home, record) ? originalHome(home, record.id) : undefined;

export function refuseOtherOwner(home: string, record: SandboxRecord): void {
  const owner = otherOwner(home, record);
  if (!owner) return;
  throw new TangleError("INVALID_STATE", `Sandbox ${record.name} belongs to the Tangle home ${owner}`, {
    cause: `this home is a copy of that one, and the sandbox's files are on its ${record.template.runtime} runtime`,
    nextStep: "Use it from there. This home takes it over once that folder has been moved or removed.",
  });
}

/** The first missing folder. Starting without it would look like an empty sandbox, or like every file was deleted. */
function missingFolder(folder: string, { usedAt, template }: SandboxRecord): string | undefined {
  if (usedAt && !existsSync(folder)) return folder;
  const hasOwnCopy = ["files", "filled"].some((mark) => existsSync(join(folder, mark)));
  return hasOwnCopy ? undefined : layersOf(template).find((layer) => !existsSync(layer));
}

/** Throws unless the sandbox can start here with its files whole. */
export function prepareSandboxFolder(home: string, record: SandboxRecord): void {
  const folder = sandboxFolder(home, record.id);
  refuseOtherOwner(home, record);
  const missing = missingFolder(folder, record);
  if (missing) {
    throw new TangleError("INVALID_STATE", "This sandbox's files are gone", {
      cause: `${missing} is missing, as it is when the database is older than a deletion`,
      nextStep: "Put that folder back, or delete the sandbox.",
      fix: `tangle sandbox delete ${record.id} --force`,
    });
  }
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  writeRecordCopy(home, { home, record });
}
