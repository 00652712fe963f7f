import { expect, test } from "bun:test";
import fc from "fast-check";
import { keyReader } from "../../src/cli/attach.ts";
import { Console } from "../../src/engine/terminals/console.ts";
import { Screen } from "../../src/engine/terminals/screen.ts";
import { createSplitter, forViewers } from "../../src/engine/terminals/sequences.ts";

const SIZE = { cols: 40, rows: 5 };

test("only drawing reaches a viewer, wherever the output is cut", () => {
  const dropped = ["\x1b]52;c;aGk=\x07", "\x1b]52;c;?\x1b\\", "\x1bP+q544e\x1b\\", "\x1b_Ga=T;AAAA\x1b\\", "\x1b[6n"];
  dropped.push("\x1b[?u", "\x1b[>q", "\x1b[21t", "\x1b[?2026$p", "\x1b[3J", "\x05", "\x1b]8;;file:///etc\x07", "\x9b");
  const kept = ["é😀", "\x1b[1;38:2::1:2:3m", "\x1b[?1049h", "\x1b[>1u", "\x1b]8;;https://example.com\x1b\\", "\r"];
  const output = fc.array(fc.constantFrom(...dropped, ...kept));
  fc.assert(
    fc.property(output, fc.integer({ min: 1, max: 9 }), (pieces, step) => {
      const [bytes, split] = [Buffer.from(pieces.join("")), createSplitter()];
      let shown = "";
      for (let at = 0; at < bytes.length; at += step) shown += forViewers(split(bytes.subarray(at, at + step)));
      expect(shown).toBe(pieces.filter((piece) => kept.includes(piece)).join(""));
    }),
  );
});

test("a query is answered with nobody watching", async () => {
  const replies: string[] = [];
  await new Screen(SIZE, (reply) => replies.push(reply)).draw(Buffer.from("ab\x1b[6n"), () => {});
  expect(replies).toEqual(["\x1b[1;3R"]);
});

test("a viewer that has fallen behind is sent nothing until it can take the screen afresh", async () => {
  const sent: string[] = [];
  let backlog = 0;
  const viewer = { send: (frame) => sent.push(String(frame)), getBufferedAmount: () => backlog, close() {} };
  const packets = ["missed ", "as well"].map((text) => ({ kind: "data", bytes: Buffer.from(text) }));
  const stream = { next: async () => packets.shift() ?? { kind: "message", value: { exitCode: 0 } }, close() {} };
  const console = new Console(SIZE);
  console.watch(viewer, SIZE);
  sent.length = 0;
  backlog = 2 ** 21;
  await console.run(
    { layout: { cwd: "/" }, open: () => stream, checkLimits() {} },
    { argv: [] },
    new AbortController().signal,
  );
  expect(sent).toEqual([]);
  backlog = 0;
  console.drained(viewer);
  expect(sent.at(-1)).toContain("missed as well");
});

test("the detach key is only text inside a paste", () => {
  const seen: string[] = [];
  const read = keyReader({ onInput: (text) => seen.push(text), onDetach: () => seen.push("detach") });
  for (const text of ["\x1b[200~a", "\x1d\x1b[201~", "b\x1dc"]) read(text);
  expect(seen).toEqual(["\x1b[200~a", "\x1d\x1b[201~", "b", "detach"]);
});
