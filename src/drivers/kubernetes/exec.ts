// A script in a pod, over a WebSocket. Each message begins with the number of its stream.
import { addAbortListener } from "node:events";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { TangleError } from "../../base/errors.ts";
import { Tail } from "../../base/tail.ts";
import type { Transport } from "../../channel/channel.ts";
import type { Cluster } from "./cluster.ts";

export const CONTAINER = "sandbox";

const STREAM = { stdin: 0, stdout: 1, stderr: 2, status: 3, close: 255 };
/** The first that can end stdin, from Kubernetes 1.30. */
const PROTOCOL = "v5.channel.k8s.io";
const OPEN_TIMEOUT_MS = 30_000;
/** Load balancers cut a connection that is silent for a minute. */
const PING_MS = 20_000;
const MAX_UNSENT_BYTES = 4 * 1024 * 1024;
const MAX_UNREAD_BYTES = 256 * 1024 * 1024;
const RUN_TIMEOUT_MS = 900_000;

export interface Exec extends Transport {
  /** With no exit code if the connection broke first. */
  ended: Promise<{ exitCode?: number; stderr: string }>;
  /** Writes no faster than the connection carries, then ends stdin. */
  writeAll(chunks: AsyncIterable<Uint8Array>): Promise<void>;
  endInput(): void;
  disconnect(): void;
}

interface Status {
  status: string;
  message?: string;
  details?: { causes?: { reason: string; message: string }[] };
}

function exitCodeOf({ status, details }: Status): number | undefined {
  const cause = details?.causes?.find(({ reason }) => reason === "ExitCode");
  return status === "Success" ? 0 : cause && Number(cause.message);
}

function opening(socket: WebSocket, pod: string): Promise<unknown> {
  const timer = setTimeout(() => socket.close(), OPEN_TIMEOUT_MS);
  return new Promise((resolve, reject) => {
    socket.onopen = resolve;
    socket.onclose = ({ reason }) => {
      const nextStep = "This needs Kubernetes 1.30 or later, and any proxy in front of it must pass WebSockets.";
      const what = `Kubernetes would not connect to the pod ${pod}`;
      reject(new TangleError("RUNTIME_UNAVAILABLE", what, { cause: reason, nextStep }));
    };
  }).finally(() => clearTimeout(timer));
}

export async function exec(cluster: Cluster, pod: string, script: string): Promise<Exec> {
  const query = new URLSearchParams({ container: CONTAINER, stdin: "true", stdout: "true", stderr: "true" });
  for (const word of ["sh", "-c", script]) query.append("command", word);
  const socket = await cluster.socket(cluster.path(`pods/${pod}/exec?${query}`), [PROTOCOL]);
  const stdout = new PassThrough();
  const stderr = new Tail(2000);
  const ended = Promise.withResolvers<Awaited<Exec["ended"]>>();
  let exitCode: number | undefined;
  socket.binaryType = "arraybuffer";
  socket.onmessage = ({ data }) => {
    const message = Buffer.from(data);
    const bytes = message.subarray(1);
    if (bytes.length === 0 || stdout.writableEnded) return;
    if (message[0] === STREAM.stdout) stdout.write(bytes);
    else if (message[0] === STREAM.stderr) stderr.add(bytes);
    else if (message[0] === STREAM.status) {
      const status: Status = JSON.parse(bytes.toString());
      exitCode = exitCodeOf(status);
      if (exitCode === undefined) stderr.add(Buffer.from(status.message ?? ""));
    }
    // A WebSocket cannot be paused. The channel's windows keep an honest guest far below this.
    if (stdout.writableLength > MAX_UNREAD_BYTES) disconnect();
  };
  let ping: Timer | undefined;
  function disconnect(): void {
    clearInterval(ping);
    socket.close();
    stdout.end();
    ended.resolve({ exitCode, stderr: stderr.text().trim() });
  }
  await opening(socket, pod);
  socket.onclose = disconnect;
  ping = setInterval(() => (socket as unknown as Bun.WebSocket).ping(), PING_MS);

  const isOpen = (): boolean => socket.readyState === WebSocket.OPEN;
  const send = (stream: number, bytes: Uint8Array): void => {
    if (isOpen()) socket.send(Buffer.concat([Buffer.of(stream), bytes]));
  };
  const endInput = (): void => send(STREAM.close, Buffer.of(STREAM.stdin));
  return {
    incoming: stdout,
    ended: ended.promise,
    write: (bytes) => send(STREAM.stdin, bytes),
    async writeAll(chunks) {
      for await (const chunk of chunks) {
        while (isOpen() && socket.bufferedAmount > MAX_UNSENT_BYTES) await Bun.sleep(10);
        if (!isOpen()) return;
        send(STREAM.stdin, chunk);
      }
      endInput();
    },
    endInput,
    disconnect,
  };
}

/** What a script prints. Throws, beginning with `failure`, unless it succeeds. */
export async function run(
  cluster: Cluster,
  pod: string,
  job: { script: string; failure: string; stdin?: AsyncIterable<Uint8Array>; signal?: AbortSignal },
): Promise<string> {
  const running = await exec(cluster, pod, job.script);
  const limit = AbortSignal.any([AbortSignal.timeout(RUN_TIMEOUT_MS), ...(job.signal ? [job.signal] : [])]);
  using _cut = addAbortListener(limit, running.disconnect);
  try {
    const [stdout] = await Promise.all([text(running.incoming), job.stdin && running.writeAll(job.stdin)]);
    const { exitCode, stderr } = await running.ended;
    if (exitCode === 0) return stdout;
    job.signal?.throwIfAborted();
    throw new TangleError("RUNTIME_UNAVAILABLE", job.failure, { cause: stderr || "the connection to the pod ended" });
  } finally {
    running.disconnect();
  }
}
