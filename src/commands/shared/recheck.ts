import type { Recheck, Verification } from "../../api/verification.ts";
import { createSpinner } from "../../cli/progress.ts";
import { callForEvents } from "../../client/call.ts";
import type { Client } from "../../client/client.ts";
import { streamInterrupted } from "../../client/events.ts";
import { withReachableSource } from "../../client/sandboxes.ts";

export async function recheck(client: Client, { sandbox, ...request }: Recheck): Promise<Verification> {
  using spinner = createSpinner();
  const body = { ...request, sandbox: await withReachableSource(client, sandbox, spinner.follow) };
  for await (const update of callForEvents(client, "POST /v1/verify", { body })) {
    if (update.event === "verified") return update.data;
    spinner.follow(update);
  }
  client.signal?.throwIfAborted();
  throw streamInterrupted("the check ended", { nextStep: "Try again." });
}
