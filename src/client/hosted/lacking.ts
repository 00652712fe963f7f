import { TangleError } from "../../base/errors.ts";

export const lacking = (what: string): TangleError =>
  new TangleError("UNSUPPORTED", `${what} cannot be used with the hosted service`, {
    cause: "its public API has nothing for it",
    nextStep: "Leave it out, add --local, or use a host that runs `tangle serve`.",
  });

/** The hosted service has no runs, so nothing there can be detached or named. */
export function refuseRunFlags({ detach, name }: { detach?: boolean; name?: string }): void {
  if (detach || name) throw lacking(detach ? "--detach" : "--name");
}
