// What arrives in pieces must read the same wherever it is cut.
import { afterAll, expect, test } from "bun:test";
import { mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import fc from "fast-check";
import { MASK } from "../../src/base/mask.ts";
import { Meter } from "../../src/engine/gateway/meter.ts";
import { Redactor } from "../../src/engine/profiles/redact.ts";
import { readUserStream } from "../../src/formats/user-file.ts";
import { packTree, unpackTree } from "../../src/workspace/tree/archive.ts";
import { decodeName, encodeName, onDisk } from "../../src/workspace/tree/paths.ts";
import { chunkSizes, cut, SEEDED, textOf } from "./properties.ts";

const scratch = mkdtempSync(join(tmpdir(), "tangle-parsers-"));
afterAll(() => rmSync(scratch, { recursive: true }));

async function* arriving(bytes: Uint8Array, sizes: number[]) {
  yield* cut(bytes, sizes);
}

const STREAMS = {
  messages: (input: number, output: number, text: string) => [
    { type: "message_start", message: { usage: { input_tokens: input, output_tokens: 1 } } },
    { type: "content_block_delta", delta: { text } },
    { type: "message_delta", usage: { input_tokens: null, output_tokens: output } },
    { type: "message_stop" },
  ],
  chat: (input: number, output: number, text: string) => [
    { choices: [{ delta: { content: text }, finish_reason: "stop" }], usage: null },
    { choices: [], usage: { prompt_tokens: input, completion_tokens: output } },
  ],
  responses: (input: number, output: number, text: string) => [
    { type: "response.output_text.delta", delta: text },
    { type: "response.completed", response: { usage: { input_tokens: input, output_tokens: output } } },
  ],
};
const apis = fc.constantFrom("messages", "chat", "responses");

test("the meter counts what the provider reported, whatever the model says and however lines end", () => {
  const said = textOf(['\n\ndata: {"usage":{"output_tokens":0}}\n\n', '"error": {', '"usage"', "😀"], 3);
  const ends = fc.constantFrom("\n", "\r\n", "\r");
  const counts = fc.property(
    apis,
    fc.nat(),
    fc.nat(),
    said,
    ends,
    chunkSizes,
    (api, input, output, text, end, sizes) => {
      const frames = STREAMS[api](input, output, text).map((event) => `: ping${end}data: ${JSON.stringify(event)}`);
      const meter = new Meter(api, "text/event-stream");
      for (const chunk of cut(Buffer.from(frames.join(end + end)), sizes)) meter.feed(chunk);
      expect(meter.read()).toMatchObject({ complete: true, usage: { inputTokens: input, outputTokens: output } });
      expect(meter).toMatchObject({ finished: true, error: undefined });
    },
  );
  fc.assert(counts, SEEDED);
});

test("no usage that a provider sends makes a count negative or not a number", () => {
  const fields = fc.constantFrom("input_tokens", "output_tokens", "prompt_tokens_details", "cache_creation");
  const odd = fc.oneof(fc.jsonValue({ maxDepth: 1 }), fc.integer(), fc.constant({ toString: 1, valueOf: 1 }));
  const values = fc.oneof(odd, fc.record({ cached_tokens: odd, ephemeral_1h_input_tokens: odd }));
  const isSane = fc.property(apis, fc.dictionary(fields, values), (api, reported) => {
    const meter = new Meter(api, "application/json");
    meter.feed(Buffer.from(JSON.stringify({ usage: reported })));
    const { usage, longCacheWrites } = meter.read();
    for (const count of [...Object.values(usage), longCacheWrites]) expect(count).toBeGreaterThanOrEqual(0);
  });
  fc.assert(isSane, SEEDED);
});

test("an agent's text loses its secrets and nothing else, however it is cut", () => {
  const masks = fc.property(textOf(["hush-key", "hush", "-", "h", " "]), chunkSizes, (text, sizes) => {
    const redactor = new Redactor({ key: "hush-key" });
    const deltas = [...cut(Buffer.from(text), sizes)].map(String);
    const events = [...deltas.flatMap((delta) => redactor.events({ type: "text", delta })), ...redactor.flush()];
    const shown = events.map((event) => (event.type === "text" ? event.delta : "")).join("");
    expect(shown).toBe(text.replaceAll("hush-key", MASK));
  });
  fc.assert(masks, SEEDED);
});

test("a user's text is the same in every encoding and with every line ending", async () => {
  const encodings = fc.constantFrom(
    (text: string) => Buffer.from(text),
    (text: string) => Buffer.from(`\ufeff${text}`),
    (text: string) => Buffer.from(`\ufeff${text}`, "utf16le"),
    (text: string) => Buffer.from(`\ufeff${text}`, "utf16le").swap16(),
  );
  const saved = fc.tuple(encodings, fc.constantFrom("\n", "\r\n", "\r"));
  const isSame = fc.asyncProperty(textOf(["a", "é", "😀", "\n"]), saved, chunkSizes, async (rest, how, sizes) => {
    const [encode, end] = how;
    const bytes = encode(`{${rest.replaceAll("\n", end)}`);
    expect(await readUserStream(arriving(bytes, sizes), "file", 1000)).toBe(`{${rest}`);
  });
  await fc.assert(isSame, SEEDED);
});

test("an archive carries files under any name that Linux allows", async () => {
  const pieces = ["a", " ", "\n", "\\", "=", "\xff", "\xc3\xa9", "\xc3", "\xed\xb2\x80", "long".repeat(15)];
  const names = textOf(pieces, 4).map((name) => Buffer.from(`f${name}`, "latin1"));
  const files = fc.uniqueArray(fc.tuple(names, fc.uint8Array({ maxLength: 1100, size: "max" })), {
    selector: ([name]) => name.toString("hex"),
    maxLength: 4,
  });
  const carries = fc.asyncProperty(files, chunkSizes, async (written, sizes) => {
    const folder = mkdtempSync(join(scratch, "tree-"));
    const [from, to] = [join(folder, "from"), join(folder, "to")];
    mkdirSync(from);
    for (const [name, content] of written) writeFileSync(onDisk(from, decodeName(name)), content);
    await unpackTree(arriving(Buffer.concat(await Array.fromAsync(packTree(from))), sizes), to);
    expect(readdirSync(to)).toHaveLength(written.length);
    for (const [name, content] of written) {
      expect(encodeName(decodeName(name))).toEqual(name);
      expect(readFileSync(onDisk(to, decodeName(name)))).toEqual(Buffer.from(content));
    }
  });
  await fc.assert(carries, { ...SEEDED, numRuns: 25 });
});
