// A route that is reached as a WebSocket. Its request takes the usual way, past keys and roles, and only a success is
// upgraded. The reply's bytes then go out as frames, and the frames that come in are the handler's input.
import type { HonoRequest } from "hono";

const TUNNEL_PATH = /\/runtime\/ssh$/;
/** Tells the handler which tunnel is its own, through any copy that is made of the request. */
const TUNNEL_HEADER = "x-tangle-tunnel";
const MAX_BACKLOG_BYTES = 1024 * 1024;

type Socket = Bun.ServerWebSocket<unknown>;

class Tunnel {
  readonly input: ReadableStream<Uint8Array>;
  output?: ReadableStreamDefaultReader<Uint8Array>;
  private frames?: ReadableStreamDefaultController<Uint8Array>;
  private socket?: Socket;
  private drained = Promise.withResolvers<void>();

  constructor() {
    this.input = new ReadableStream<Uint8Array>(
      {
        start: (controller) => {
          this.frames = controller;
        },
        pull: () => this.socket?.resume(),
        cancel: () => {
          this.frames = undefined;
        },
      },
      new ByteLengthQueuingStrategy({ highWaterMark: MAX_BACKLOG_BYTES }),
    );
  }

  async open(socket: Socket): Promise<void> {
    this.socket = socket;
    try {
      for (let next = await this.output?.read(); next?.value; next = await this.output?.read()) {
        this.drained = Promise.withResolvers<void>();
        if (socket.send(next.value) === -1) await this.drained.promise;
      }
      socket.close(1000);
    } catch {
      socket.terminate();
    }
  }

  receive(frame: string | Buffer): void {
    this.frames?.enqueue(Buffer.from(frame));
    if ((this.frames?.desiredSize ?? 1) <= 0) this.socket?.pause();
  }

  drain(): void {
    if (this.socket?.getBufferedAmount() === 0) this.drained.resolve();
  }

  close(): void {
    this.frames?.close();
    this.frames = undefined;
    this.output?.cancel().catch(() => {});
    this.drained.resolve();
  }
}

const waiting = new Map<string, Tunnel>();

/** What the client sends. Nothing, if it did not ask for a WebSocket. */
export const tunnelInput = (request: HonoRequest): AsyncIterable<Uint8Array> | Uint8Array[] =>
  waiting.get(request.header(TUNNEL_HEADER) ?? "")?.input ?? [];

/** Gives `answer`'s response, or nothing once the request has become a socket. */
export async function answerOrUpgrade<Data>(
  request: Request,
  listener: Bun.Server<Data>,
  answer: () => Promise<Response | undefined>,
): Promise<Response | undefined> {
  const wantsSocket = request.headers.get("upgrade")?.toLowerCase() === "websocket";
  if (!wantsSocket || !TUNNEL_PATH.test(URL.parse(request.url)?.pathname ?? "")) return answer();
  const [id, tunnel] = [crypto.randomUUID(), new Tunnel()];
  request.headers.set(TUNNEL_HEADER, id);
  waiting.set(id, tunnel);
  const response = await answer().finally(() => waiting.delete(id));
  if (!response?.ok) return response;
  tunnel.output = response.body?.getReader() as Tunnel["output"];
  if ((listener as Bun.Server<unknown>).upgrade(request, { data: tunnel })) return undefined;
  tunnel.close();
  return new Response("That is not a WebSocket handshake.\n", { status: 400 });
}

/** A listener has one handler for all its sockets. This one serves tunnels, and leaves the rest to `others`. */
export const withTunnels = <Data>(others?: Bun.WebSocketHandler<Data>): Bun.WebSocketHandler<Data> => ({
  ...others,
  open: (socket) => (socket.data instanceof Tunnel ? socket.data.open(socket) : others?.open?.(socket)),
  message: (socket, frame) =>
    socket.data instanceof Tunnel ? socket.data.receive(frame) : others?.message?.(socket, frame),
  drain: (socket) => (socket.data instanceof Tunnel ? socket.data.drain() : others?.drain?.(socket)),
  close: (socket, ...why) => (socket.data instanceof Tunnel ? socket.data.close() : others?.close?.(socket, ...why)),
});
