import type { VerifyChanges } from "../../api/verification.ts";
import type { SandboxTemplate } from "../store/templates.ts";

/** Two commits in a snapshot's store: the files without the work, and with it. */
export interface Commits {
  base: string;
  result: string;
}

/** A check and where it runs. */
export interface Check {
  template: SandboxTemplate;
  request: VerifyChanges;
}
