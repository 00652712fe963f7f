import { TangleError } from "../../../base/errors.ts";
import type { Outcome } from "../../../cli/command.ts";
import { flag, usageError } from "../../../cli/flags.ts";
import { status } from "../../../cli/progress.ts";
import { oneLine } from "../../../cli/sanitise.ts";
import { call } from "../../../client/call.ts";
import type { Client } from "../../../client/client.ts";
import { chosenBox } from "../../shared/chosen-box.ts";
import { BOX } from "../../shared/flags.ts";

export const PORTS: [number, number] = [1, 65_535];
export const NAME = flag.string("name", "A label for it in the list");
export const SELF = flag.boolean("Refused: a sandbox cannot reach its engine");
export const CHOSEN_BOX = {
  ...BOX,
  description: `${BOX.description}. Unset: the one from \`tangle use\``,
  optional: true,
} as const;

export async function previewBox(box: string | undefined, self: boolean): Promise<string> {
  if (self) {
    throw new TangleError("UNSUPPORTED", "--self is not supported", {
      cause: "a sandbox has no way to its engine, so that an agent cannot open one to your browser",
      nextStep: "Run this outside, and name the sandbox.",
    });
  }
  const chosen = box ?? (await chosenBox());
  if (chosen) return chosen;
  throw usageError("Missing <box>", { nextStep: "Name a sandbox, or choose one with `tangle use`." });
}

export async function publish(client: Client, id: string, port: number, name?: string): Promise<Outcome> {
  const request = { params: { id }, body: { port, name } };
  const { previewLink } = await call(client, "POST /v1/sandboxes/{id}/runtime/preview-links", request);
  if (previewLink.status !== "ready") status.info(`Nothing answers on port ${port} yet`);
  return { data: previewLink, text: oneLine(previewLink.url) };
}
