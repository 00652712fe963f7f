// For programs that ignore proxies: each name that may be reached gets a loopback address that leads to it.
import { tryRead } from "../base/try-read.ts";
import type { Channel } from "../channel/channel.ts";
import type { EngineRequest } from "../channel/protocol.ts";
import { listenForConnections } from "./bridge.ts";

const HEADER_BYTES = 12;
const TYPE_A = 1;
const NO_SUCH_NAME = 3;
/** Each holds a few sockets. */
const MAX_NAMES = 1000;
/** A pointer to the question's name, type A, class IN, a minute to live, and four bytes. */
const RECORD = [0xc0, HEADER_BYTES, 0, TYPE_A, 0, 1, 0, 0, 0, 60, 0, 4];

type AddressOf = (name: string) => Promise<number[] | undefined>;

/** RFC 1035, section 4.1. */
async function answer(query: Buffer, addressOf: AddressOf): Promise<Buffer> {
  const labels: string[] = [];
  let at = HEADER_BYTES;
  for (let length = query[at++]; length; length = query[at++]) {
    labels.push(query.toString("latin1", at, at + length));
    at += length;
  }
  const isForAddress = query.readUInt16BE(at) === TYPE_A;
  const address = await addressOf(labels.join(".").toLowerCase());
  const record = address && isForAddress ? [...RECORD, ...address] : [];
  const header = [0x81, 0x80 | (address ? 0 : NO_SUCH_NAME), 0, 1, 0, record.length > 0 ? 1 : 0, 0, 0, 0, 0];
  const question = query.subarray(HEADER_BYTES, at + 4);
  return Buffer.concat([query.subarray(0, 2), Buffer.from(header), question, Buffer.from(record)]);
}

/** Where port 53 cannot be opened, names do not resolve, and only the proxy leads out. */
export async function listenForLookUps(channel: Channel): Promise<void> {
  const numbers = new Map<string, number>();
  const addressOf: AddressOf = async (name) => {
    if (/(^|\.)localhost$|^sandbox$/.test(name)) return [127, 0, 0, 1];
    const stream = channel.open({ op: "resolve", name } satisfies EngineRequest);
    const ports = (await stream.message().finally(() => stream.close())) as number[];
    const number = numbers.get(name) ?? numbers.size + 1;
    if (ports.length === 0 || number > MAX_NAMES) return undefined;
    numbers.set(name, number);
    const address = [127, 77, number >> 8, number & 0xff];
    const hostname = address.join(".");
    // A port that is open from an earlier look-up fails, and goes on serving.
    for (const port of ports)
      tryRead(() => listenForConnections(channel, { op: "forward", host: `${name}:${port}` }, { hostname, port }));
    return address;
  };
  await Bun.udpSocket({
    hostname: "127.0.0.1",
    port: 53,
    socket: {
      data(socket, query, port, from) {
        answer(Buffer.from(query), addressOf)
          .then((reply) => socket.send(reply, port, from))
          .catch(() => {});
      },
      error() {},
    },
  }).catch(() => {});
}
