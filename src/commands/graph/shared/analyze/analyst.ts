import type { Analysis, AnalystSetup } from "../../../../api/graph/findings.ts";

/** Whatever reads a run's evidence. The signal ends the work, and its reason is thrown. */
export interface Analyst {
  /** Sends nothing to a model. */
  describe(signal: AbortSignal): Promise<AnalystSetup>;
  analyse(brief: string, signal: AbortSignal): Promise<Analysis>;
}
