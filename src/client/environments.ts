import { DEFAULT_ENVIRONMENT, type Environment } from "../api/environment.ts";
import type { ProgressEvent } from "../api/sandbox.ts";
import { call, callForEvents } from "./call.ts";
import type { Client } from "./client.ts";
import { streamInterrupted } from "./events.ts";

export async function listEnvironments(client: Client): Promise<Environment[]> {
  type Listed = Environment | (Pick<Environment, "runtimes"> & { id: string });
  const environments: Listed[] = (await call(client, "GET /v1/environments")).environments;
  // The hosted service knows one only by its id.
  return environments.map((one) =>
    "name" in one ? one : { ...one, name: one.id, image: one.id, default: one.id === DEFAULT_ENVIRONMENT, ready: true },
  );
}

export async function buildEnvironment(
  client: Client,
  base: string | undefined,
  onProgress: (event: ProgressEvent) => void,
): Promise<Environment> {
  for await (const event of callForEvents(client, "POST /v1/environments/build", { body: { base } })) {
    if (event.event === "environment") return event.data;
    onProgress(event);
  }
  client.signal?.throwIfAborted();
  throw streamInterrupted("the image was built", { fix: "tangle environments build" });
}
