import { type BuildEvent, DEFAULT_ENVIRONMENT, type Environment } from "../api/environment.ts";
import { errorFromBody } from "../api/error-body.ts";
import type { ProgressEvent } from "../api/sandbox.ts";
import type { Client } from "./client.ts";
import { ACCEPT_EVENTS, readEvents, streamInterrupted } from "./events.ts";

export async function listEnvironments(client: Client): Promise<Environment[]> {
  type Listed = Environment | (Pick<Environment, "runtimes"> & { id: string });
  const { environments } = await client.json<{ environments: Listed[] }>("GET", "/v1/environments");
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
  const response = await client.send("POST", "/v1/environments/build", { body: { base }, headers: ACCEPT_EVENTS });
  for await (const event of readEvents<BuildEvent>(response)) {
    if (event.event === "environment") return event.data;
    if (event.event === "error") throw errorFromBody(event.data, { code: "INTERNAL", message: "No image was built" });
    onProgress(event);
  }
  client.signal?.throwIfAborted();
  throw streamInterrupted("the image was built", { fix: "tangle environments build" });
}
