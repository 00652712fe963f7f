// A sandbox's previews: kept in its record, each with a loopback port for as long as the engine runs.
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import type { PreviewLink } from "../../api/network.ts";
import { errnoOf, TangleError } from "../../base/errors.ts";
import { newId } from "../../base/ids.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import type { Context } from "../engine.ts";
import { newLinkToken } from "../link-token.ts";
import { findSandbox } from "../sandboxes/records.ts";
import type { PreviewRecord } from "../store/reach.ts";
import { urlOf } from "./admit.ts";
import { type App, createProxy } from "./proxy.ts";

const MAX_PREVIEWS = 32;
const CONNECT_TIMEOUT_MS = 10_000;
const SWEEP_MS = 2000;

type Host = Pick<Context, "store" | "pool" | "caller">;

/** By the preview's id. */
const listening = new Map<string, AbortController>();

const previewsOf = ({ store }: Host, sandboxId: string): PreviewRecord[] =>
  store.sandboxes.get(sandboxId)?.previews ?? [];

function change(host: Host, sandboxId: string, id: string, fields: Partial<PreviewRecord>): void {
  const previews = previewsOf(host, sandboxId).map((one) => (one.id === id ? { ...one, ...fields } : one));
  host.store.sandboxes.update(sandboxId, { previews });
}

function appOf(host: Host, sandboxId: string, { id, port }: PreviewRecord): App {
  const { pool, caller } = host;
  return {
    preview() {
      const preview = previewsOf(host, sandboxId).find((one) => one.id === id);
      if (!preview) throw new TangleError("NOT_FOUND", "This preview has been removed");
      return preview;
    },
    async connect(talk) {
      // A tab that keeps retrying must not undo a stop, and the app would not come back with the sandbox anyway.
      if (!pool.expiry(sandboxId)) throw new TangleError("UNAVAILABLE", "The sandbox is stopped");
      await pool.use(findSandbox(host, sandboxId), caller, async (guest) => {
        const stream = guest.open({ op: "connect", to: "port", port });
        const late = new TangleError("TIMEOUT", `Port ${port} did not answer`);
        const timer = setTimeout(() => stream.close(late), CONNECT_TIMEOUT_MS);
        try {
          await stream.message().finally(() => clearTimeout(timer));
          await talk(stream);
        } finally {
          stream.close();
        }
      });
    },
  };
}

/** On both addresses of `localhost`, or whoever listened on the other would be sent the token. */
async function listen(app: App, wanted: number): Promise<{ port: number; closing: AbortController }> {
  const closing = new AbortController();
  async function bind(address: string, port: number): Promise<number> {
    const server = createProxy(app, closing.signal).listen(port, address);
    await once(server, "listening");
    return (server.address() as AddressInfo).port;
  }
  try {
    const port = await bind("127.0.0.1", wanted);
    // Any other failure means that this machine has no IPv6.
    await bind("::1", port).catch((thrown) => errnoOf(thrown) === "EADDRINUSE" && Promise.reject(thrown));
    return { port, closing };
  } catch (thrown) {
    closing.abort();
    if (errnoOf(thrown) !== "EADDRINUSE") throw thrown;
    return listen(app, 0);
  }
}

function open(host: Host, sandboxId: string, preview: PreviewRecord): Promise<void> {
  const { id } = preview;
  return oneAtATime(`preview ${id}`, async () => {
    if (listening.has(id)) return;
    const { port, closing } = await listen(appOf(host, sandboxId, preview), preview.listenPort ?? 0);
    listening.set(id, closing);
    // Whoever has the old port may have been sent the old token.
    const isMoved = preview.listenPort !== undefined && preview.listenPort !== port;
    change(host, sandboxId, id, { listenPort: port, ...(isMoved && { token: newLinkToken() }) });
    // Sandboxes are deleted in many ways.
    const sweep = setInterval(() => previewsOf(host, sandboxId).some((one) => one.id === id) || close(id), SWEEP_MS);
    closing.signal.addEventListener("abort", () => clearInterval(sweep));
  });
}

function close(id: string): void {
  listening.get(id)?.abort();
  listening.delete(id);
}

async function describe(host: Host, sandboxId: string, stored: PreviewRecord): Promise<PreviewLink> {
  await open(host, sandboxId, stored);
  const app = appOf(host, sandboxId, stored);
  const status = await app
    .connect(async () => {})
    .then(
      () => "ready" as const,
      () => (host.pool.expiry(sandboxId) ? "waiting" : "stopped"),
    );
  const preview = app.preview();
  return { previewId: preview.id, sandboxId, name: preview.name, port: preview.port, url: urlOf(preview), status };
}

export const listPreviews = (host: Host, sandboxId: string): Promise<PreviewLink[]> =>
  Promise.all(previewsOf(host, sandboxId).map((preview) => describe(host, sandboxId, preview)));

/** A port has one preview, which a second request finds. */
export function createPreview(host: Host, sandboxId: string, port: number, name?: string): Promise<PreviewLink> {
  const previews = previewsOf(host, sandboxId);
  const earlier = previews.find((one) => one.port === port);
  if (!earlier && previews.length >= MAX_PREVIEWS) {
    const fix = `tangle preview list ${sandboxId}`;
    throw new TangleError("LIMIT_EXCEEDED", `A sandbox has at most ${MAX_PREVIEWS} previews`, { fix });
  }
  const preview = earlier ?? { id: newId("pv"), port, token: newLinkToken() };
  if (!earlier) host.store.sandboxes.update(sandboxId, { previews: [...previews, preview] });
  if (name) change(host, sandboxId, preview.id, { name });
  return describe(host, sandboxId, preview);
}

export function removePreview(host: Host, sandboxId: string, id: string): void {
  const previews = previewsOf(host, sandboxId);
  if (!previews.some((one) => one.id === id))
    throw new TangleError("NOT_FOUND", `There is no preview ${id}`, { fix: `tangle preview list ${sandboxId}` });
  host.store.sandboxes.update(sandboxId, { previews: previews.filter((one) => one.id !== id) });
  close(id);
}

/** Gives an earlier engine's previews their addresses back. */
export async function reopenPreviews(host: Host, sandboxIds: string[]): Promise<void> {
  for (const id of sandboxIds) for (const preview of previewsOf(host, id)) await open(host, id, preview);
}
