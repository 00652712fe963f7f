// Carries an SSH connection to a sandbox, over a WebSocket.
import { TangleError } from "../base/errors.ts";
import { engineSocket } from "../base/local-engine.ts";
import { sshPath, sshUrl } from "../base/ssh.ts";
import { proxyFor } from "../base/user-proxy.ts";
import { callRaw } from "./call.ts";
import type { Client } from "./client.ts";
import { isHosted } from "./hosted/fit.ts";
import { engineHeaders } from "./local-transport.ts";
import { keyToSend } from "./remote-transport.ts";
import { locateRuntime } from "./sandboxes.ts";

const MAX_BACKLOG_BYTES = 1024 * 1024;

async function openSocket(client: Client, box: string): Promise<WebSocket> {
  const { target } = client;
  const params = await locateRuntime(client, box);
  // A refused handshake gives no reason, and would not start the engine or the sandbox in time. A plain request does.
  if (!(await isHosted(client)))
    await (await callRaw(client, "GET /v1/sandboxes/{id}/runtime/ssh", { params })).bytes();
  if (target.kind === "local") {
    const url = `ws+unix://${engineSocket(target.home)}:${sshPath(params.id)}`;
    return new WebSocket(url, { headers: await engineHeaders(target, true) });
  }
  const key = await keyToSend(target);
  const proxy = proxyFor(new URL(target.baseUrl), target.env)?.href;
  return new WebSocket(sshUrl(target.baseUrl, params.id), {
    headers: key ? { authorization: `Bearer ${key}` } : {},
    proxy,
  });
}

/** Resolves once either side has hung up, and all that the sandbox sent is written. */
export async function carrySsh(
  client: Client,
  box: string,
  input: AsyncIterable<Uint8Array>,
  write: (bytes: Uint8Array) => Promise<void>,
): Promise<void> {
  const socket = await openSocket(client, box);
  const { promise, resolve, reject } = Promise.withResolvers<void>();
  let writing = Promise.resolve();
  let backlog = 0;

  async function upload(): Promise<void> {
    for await (const bytes of input) {
      socket.send(bytes);
      while (socket.bufferedAmount > MAX_BACKLOG_BYTES && socket.readyState === WebSocket.OPEN) await Bun.sleep(2);
    }
    socket.close();
  }
  socket.onopen = () => upload().catch(reject);
  socket.onmessage = ({ data }) => {
    const bytes = Buffer.from(data);
    backlog += bytes.length;
    if (backlog > MAX_BACKLOG_BYTES) socket.pause();
    writing = writing.then(async () => {
      await write(bytes).catch(reject);
      backlog -= bytes.length;
      if (backlog === 0) socket.resume();
    });
  };
  socket.onerror = (event) => {
    const cause = (event as ErrorEvent).message;
    const nextStep = "If a proxy is in front of the server, it has to pass WebSockets on.";
    reject(new TangleError("NETWORK_ERROR", "The connection to the sandbox failed", { cause, nextStep }));
  };
  socket.onclose = () => writing.then(resolve);
  client.signal?.addEventListener("abort", () => reject(client.signal?.reason));
  await promise.finally(() => socket.close());
}
