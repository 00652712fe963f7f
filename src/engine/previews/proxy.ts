// Passes a browser's requests and WebSockets to a port in a sandbox. Each request is parsed and sent on a connection
// of its own, so that no later one can carry the token past the check.
import { once } from "node:events";
import {
  type ClientRequest,
  createServer,
  type IncomingMessage,
  type Server,
  type ServerResponse,
  STATUS_CODES,
  request as send,
} from "node:http";
import { Duplex } from "node:stream";
import { pipeline } from "node:stream/promises";
import { TangleError } from "../../base/errors.ts";
import type { Stream } from "../../channel/stream.ts";
import type { PreviewRecord } from "../store/reach.ts";
import { type Admitted, admit, type OwnAnswer, originOf } from "./admit.ts";

const FOR_ONE_HOP = /^(connection|keep-alive|proxy-.*|upgrade|te|trailer|expect)$/i;
const OWN_HEADERS = { "content-type": "text/plain; charset=utf-8", "cache-control": "no-store" };

export interface App {
  /** Throws once it has been removed. */
  preview(): PreviewRecord;
  /** Runs `talk` on a new connection to its port. */
  connect(talk: (stream: Stream) => Promise<void>): Promise<void>;
}

type Header = [name: string, value: string];

const headersOf = ({ rawHeaders }: IncomingMessage): Header[] =>
  rawHeaders.flatMap((name, at): Header[] => (at % 2 ? [] : [[name, rawHeaders[at + 1] ?? ""]]));

function socketOn(stream: Stream): Duplex {
  const incoming = stream.bytes();
  const socket: Duplex = new Duplex({
    read() {
      incoming.next().then(
        ({ value }) => socket.push(value ?? null),
        (thrown) => socket.destroy(thrown),
      );
    },
    // An app may answer and hang up before it has read the body. Its answer still has to arrive.
    write(bytes, _encoding, done) {
      const next = (): void => done();
      stream.write(bytes).then(next, next);
    },
    final(done) {
      stream.end();
      done();
    },
  });
  return socket.on("error", () => {});
}

function forward(
  request: IncomingMessage,
  { path, cookie }: Admitted,
  stream: Stream,
  upgrade?: string,
): ClientRequest {
  const headers = headersOf(request).filter(([name]) => !FOR_ONE_HOP.test(name) && !/^cookie$/i.test(name));
  if (cookie) headers.push(["Cookie", cookie]);
  headers.push(["Connection", upgrade ? "Upgrade" : "close"]);
  if (upgrade) headers.push(["Upgrade", upgrade]);
  const options = { method: request.method, path, headers: headers.flat(), createConnection: () => socketOn(stream) };
  return send(options as never).on("error", () => {});
}

function failureOf(thrown: unknown): OwnAnswer {
  if (!(thrown instanceof TangleError)) return { status: 502, text: "The app gave no HTTP answer." };
  // Its words may be the sandbox's, which plain text keeps harmless.
  return { status: thrown.httpStatus, text: `${thrown.summary}.` };
}

/** Resolves to the answer to give if the app gave none. */
async function pass(
  app: App,
  request: IncomingMessage,
  client: ServerResponse | Duplex,
  talk: (stream: Stream, admitted: Admitted, gone: AbortSignal) => Promise<void>,
): Promise<OwnAnswer | undefined> {
  const gone = new AbortController();
  client.on("close", () => gone.abort());
  try {
    const verdict = admit(request, app.preview());
    if ("status" in verdict) return verdict;
    await app.connect(async (stream) => {
      gone.signal.throwIfAborted();
      gone.signal.addEventListener("abort", () => stream.close());
      await talk(stream, verdict, gone.signal);
    });
  } catch (thrown) {
    return failureOf(thrown);
  }
}

/** An app that names its own port in a redirect means the preview. */
function relocated([name, value]: Header, preview: PreviewRecord): Header {
  const own = new RegExp(`^http://(localhost|127\\.0\\.0\\.1|0\\.0\\.0\\.0):${preview.port}(?=/|$)`);
  return [name, /^location$/i.test(name) ? value.replace(own, originOf(preview)) : value];
}

async function passRequest(app: App, request: IncomingMessage, response: ServerResponse): Promise<void> {
  const own = await pass(app, request, response, async (stream, admitted, signal) => {
    const outgoing = request.pipe(forward(request, admitted, stream));
    const [answer] = (await once(outgoing, "response", { signal })) as [IncomingMessage];
    const preview = app.preview();
    const headers = headersOf(answer).filter(([name]) => !FOR_ONE_HOP.test(name) && !/^transfer-encoding$/i.test(name));
    response.writeHead(
      answer.statusCode ?? 502,
      headers.flatMap((header) => relocated(header, preview)),
    );
    response.flushHeaders();
    await pipeline(answer, response);
  });
  if (!own) return;
  if (response.headersSent) response.destroy();
  else response.writeHead(own.status, { ...OWN_HEADERS, ...own.headers }).end(`${own.text}\n`);
}

const headOf = (status: number, headers: Header[]): string =>
  [`HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ""}`, ...headers.map((pair) => pair.join(": ")), "", ""].join("\r\n");

async function passUpgrade(app: App, request: IncomingMessage, browser: Duplex, early: Buffer): Promise<void> {
  let isJoined = false;
  browser.on("error", () => {});
  const own = await pass(app, request, browser, async (stream, admitted, signal) => {
    const outgoing = forward(request, admitted, stream, request.headers.upgrade).end();
    const answers = ["upgrade", "response"].map((event) => once(outgoing, event, { signal }));
    const [answer, socket, first] = (await Promise.race(answers)) as [IncomingMessage, Duplex?, Buffer?];
    isJoined = true;
    if (!socket) return void browser.end(headOf(answer.statusCode ?? 502, [["Connection", "close"]]));
    browser.write(headOf(101, headersOf(answer)), "latin1");
    if (first?.length) browser.write(first);
    if (early.length > 0) socket.write(early);
    // An app that never hangs up in its turn would keep the sandbox running.
    browser.on("end", () => socket.end(() => browser.destroy())).pipe(socket, { end: false });
    await pipeline(socket, browser);
  });
  if (!own) return;
  if (isJoined) browser.destroy();
  else browser.end(`${headOf(own.status, Object.entries({ ...OWN_HEADERS, connection: "close" }))}${own.text}\n`);
}

/** A server that is not listening yet. Aborting `signal` closes it, and all its connections. */
export function createProxy(app: App, signal: AbortSignal): Server {
  const upgraded = new Set<Duplex>();
  // An upload may take any time.
  const server = createServer({ requestTimeout: 0 }, (request, response) => passRequest(app, request, response));
  server.on("upgrade", (request, socket, early) => {
    upgraded.add(socket.on("close", () => upgraded.delete(socket)));
    passUpgrade(app, request, socket, early);
  });
  signal.addEventListener("abort", () => {
    server.closeAllConnections();
    server.close(() => {});
    for (const socket of upgraded) socket.destroy();
  });
  return server;
}
