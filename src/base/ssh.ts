// What the client and the engine both say of SSH.
import { TangleError } from "./errors.ts";

export const sshPath = (sandboxId: string): string => `/v1/sandboxes/${encodeURIComponent(sandboxId)}/runtime/ssh`;

export const sshUrl = (baseUrl: string, sandboxId: string): string =>
  baseUrl.replace(/^http/, "ws") + sshPath(sandboxId);

export const sshIsOff = (sandbox: string): TangleError =>
  new TangleError("INVALID_STATE", `SSH is not enabled for you in sandbox ${sandbox}`, {
    cause: "it was made without --ssh, or it is shared with you only to view",
    nextStep: "Make a sandbox with --ssh, or open this one with `tangle shell`.",
    fix: "tangle sandbox create --ssh",
  });
