import type { ControlFrame, ExitedTerminal, TerminalSize, ViewerFrame } from "../api/terminal.ts";
import type { Client } from "./client.ts";
import { keyToSend } from "./remote-transport.ts";

export interface TerminalSocket extends Disposable {
  /** How the terminal ended, or nothing if the connection was lost first. */
  closed: Promise<ExitedTerminal | undefined>;
  send(frame: ViewerFrame): void;
}

export async function connectTerminal(
  { target }: Client,
  streamUrl: string,
  size: TerminalSize,
  onOutput: (text: string) => void,
): Promise<TerminalSocket> {
  // A link of ours carries its own token. The user's key goes only to the host that it is for.
  const isKeysHost =
    target.kind === "remote" && new URL(streamUrl).origin.replace(/^ws/, "http") === new URL(target.baseUrl).origin;
  const key = isKeysHost && !new URL(streamUrl).searchParams.has("token") ? await keyToSend(target) : undefined;
  const socket = new WebSocket(streamUrl, key ? [`bearer.${Buffer.from(key).toString("base64url")}`] : []);
  const closed = Promise.withResolvers<ExitedTerminal | undefined>();
  const decoder = new TextDecoder();
  const early: ViewerFrame[] = [{ type: "init", ...size }];
  const send = (frame: ViewerFrame): void => {
    if (socket.readyState === WebSocket.CONNECTING) early.push(frame);
    else if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(frame));
  };
  socket.onopen = () => early.splice(0).forEach(send);
  socket.onmessage = ({ data }) => {
    if (typeof data !== "string") return onOutput(decoder.decode(data, { stream: true }));
    const frame = JSON.parse(data) as ControlFrame;
    if (frame.type === "exit") closed.resolve(frame);
  };
  socket.onclose = () => closed.resolve(undefined);
  const hangUp = (): void => {
    socket.onmessage = null;
    socket.close();
  };
  return { closed: closed.promise, send, [Symbol.dispose]: hangUp };
}
