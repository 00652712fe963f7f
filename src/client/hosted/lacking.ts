import { TangleError } from "../../base/errors.ts";

export const lacking = (what: string): TangleError =>
  new TangleError("UNSUPPORTED", `${what} cannot be used with the hosted service`, {
    cause: "its public API has nothing for it",
    nextStep: "Leave it out, add --local, or use a host that runs `tangle serve`.",
  });
