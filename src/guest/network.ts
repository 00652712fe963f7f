// The ways into a sandbox. Each crosses the channel, so none needs a port on any network.
import { once } from "node:events";
import { connect, type Socket } from "node:net";
import { messageOf, TangleError } from "../base/errors.ts";
import type { NetworkRequest } from "../channel/network.ts";
import type { Layout } from "../channel/protocol.ts";
import type { Stream } from "../channel/stream.ts";
import type { Jobs } from "./jobs.ts";

/** A server that listens on `localhost` may have taken either address. */
async function dial(port: number, signal: AbortSignal): Promise<Socket> {
  for (const host of ["127.0.0.1", "::1"]) {
    const socket = connect({ host, port, allowHalfOpen: true, noDelay: true }).on("error", () => {});
    try {
      await once(socket, "connect", { signal });
      return socket;
    } catch {
      socket.destroy();
    }
  }
  throw new TangleError("NETWORK_ERROR", `Nothing in the sandbox listens on port ${port}`);
}

async function upload(stream: Stream, socket: Socket): Promise<void> {
  for await (const bytes of stream.bytes()) await new Promise((resolve) => socket.write(bytes, resolve));
  socket.end();
}

async function servePort(port: number, stream: Stream): Promise<void> {
  const socket = await dial(port, stream.signal);
  const hangUp = (): void => void socket.destroy();
  stream.signal.addEventListener("abort", hangUp);
  try {
    await stream.send(true);
    upload(stream, socket).catch(hangUp);
    await stream.writeAll(socket);
  } catch (thrown) {
    throw new TangleError("NETWORK_ERROR", `The connection to port ${port} broke`, { cause: messageOf(thrown) });
  } finally {
    hangUp();
  }
}

export async function serveNetwork(
  request: NetworkRequest,
  stream: Stream,
  { jobs, layout }: { jobs: Jobs; layout: Layout },
): Promise<void> {
  if (request.to === "port") return servePort(request.port, stream);
  if (request.to === "ssh") return (await import("./sshd.ts")).serveSsh(request, stream, jobs, layout);
  return stream.send(await (await import("./dev-server.ts")).findDevServer(request.cwd, layout));
}
