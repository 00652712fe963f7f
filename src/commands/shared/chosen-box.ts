import { tangleHome } from "../../base/local-engine.ts";
import { peekConfig } from "../../formats/config-file.ts";

/** The sandbox for a command that names none: `TANGLE_SANDBOX`, or else the one from `tangle use`. */
export const chosenBox = async (): Promise<string | undefined> =>
  process.env.TANGLE_SANDBOX || (await peekConfig(tangleHome())).activeSandbox;
