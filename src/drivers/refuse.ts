import { TangleError } from "../base/errors.ts";
import type { RuntimeId } from "../base/names.ts";

/** Refuses, by name, whichever of these flags has a value. */
export function refuseFlags(runtime: RuntimeId, cause: string, flags: Record<string, unknown>): void {
  const given = Object.keys(flags).filter((flag) => flags[flag]);
  if (given.length === 0) return;
  throw new TangleError("UNSUPPORTED", `The ${runtime} runtime cannot honour ${given.join(", ")}`, {
    cause,
    nextStep: "Leave it out, or choose another --runtime.",
  });
}
