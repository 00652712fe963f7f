import type { VerifyChanges } from "../../api/verification.ts";
import type { SandboxTemplate } from "../store/templates.ts";

/** A check and where it runs. */
export interface Check {
  template: SandboxTemplate;
  request: VerifyChanges;
}
