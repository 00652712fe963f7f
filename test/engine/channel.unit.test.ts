import { expect, test } from "bun:test";
import { PassThrough } from "node:stream";
import fc from "fast-check";
import { TangleError } from "../../src/base/errors.ts";
import { JsonLines } from "../../src/base/json-lines.ts";
import { Channel, type StreamHandler } from "../../src/channel/channel.ts";
import { decodeFrames, encodeFrame, FrameType } from "../../src/channel/frames.ts";

const SEEDED = { seed: 7, numRuns: 100 };

function connected(handler: StreamHandler) {
  const [down, up] = [new PassThrough(), new PassThrough()];
  new Channel({ incoming: down, write: (bytes) => up.write(bytes) }, "guest", handler);
  return new Channel({ incoming: up, write: (bytes) => down.write(bytes) }, "engine", async () => {});
}

function* inPieces(bytes: Uint8Array, size: number) {
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}

async function* arriving(pieces: Iterable<Uint8Array>) {
  yield* pieces;
}

test("frames survive being cut anywhere", async () => {
  const frame = fc.record({
    type: fc.constantFrom(...Object.values(FrameType)),
    streamId: fc.nat(),
    payload: fc.uint8Array(),
  });
  await fc.assert(
    fc.asyncProperty(fc.array(frame), fc.integer({ min: 1, max: 40 }), async (frames, size) => {
      const decoded = await Array.fromAsync(
        decodeFrames(arriving(inPieces(Buffer.concat(frames.map(encodeFrame)), size))),
      );
      expect(decoded.map((one) => ({ ...one, payload: new Uint8Array(one.payload) }))).toEqual(frames);
    }),
    SEEDED,
  );
});

test("JSON lines survive being cut anywhere, among noise", () => {
  fc.assert(
    fc.property(
      fc.array(fc.record({ text: fc.string({ unit: "grapheme" }) })),
      fc.integer({ min: 1, max: 40 }),
      (objects, size) => {
        const lines = new JsonLines();
        const bytes = Buffer.from(objects.map((object) => `noise\n{broken\n${JSON.stringify(object)}`).join("\r\n"));
        expect([...[...inPieces(bytes, size)].flatMap((piece) => lines.feed(piece)), ...lines.flush()]).toEqual(
          objects,
        );
      },
    ),
    SEEDED,
  );
});

test("garbage from a sandbox fails its streams and nothing else", async () => {
  await fc.assert(
    fc.asyncProperty(fc.uint8Array({ maxLength: 60, max: 9 }), async (garbage) => {
      const channel = new Channel({ incoming: arriving([garbage]), write() {} }, "engine", async () => {});
      const stream = channel.open({});
      await channel.closed;
      expect(stream.signal.aborted).toBe(true);
    }),
    SEEDED,
  );
});

test("a writer waits for its reader, without holding up other streams", async () => {
  let written = 0;
  const channel = connected(async (request, stream) => {
    if (request === "ping") return stream.send("pong");
    for (; written < 2 ** 24; written += 2 ** 16) await stream.write(new Uint8Array(2 ** 16));
  });
  const flood = channel.open("flood");
  for (let round = 0; round < 50; round++) expect(await channel.open("ping").message()).toBe("pong");
  expect(written).toBeLessThan(2 ** 20);
  expect(Buffer.concat(await Array.fromAsync(flood.bytes()))).toHaveLength(2 ** 24);
});

test("an error arrives with its code, after what was sent before it", async () => {
  const stream = connected(async (_, answer) => {
    await answer.send("first");
    throw new TangleError("NOT_FOUND", "Nothing there");
  }).open({});
  expect(await stream.message()).toBe("first");
  await expect(stream.next()).rejects.toMatchObject({ code: "NOT_FOUND", message: "Nothing there" });
});
