import type { RemoteTarget } from "../target.ts";

/** What the client has to say to the user about keys. */
export interface KeyDialogue {
  warnInTheClear(baseUrl: string): void;
  /** Resolves to whether a key is now stored for the host. */
  offerLogin(target: RemoteTarget, signal: AbortSignal | undefined): Promise<boolean>;
}

/** The client prints nothing itself, so the program's entry point says who does. */
export const keyDialogue: { load?: () => Promise<KeyDialogue> } = {};
