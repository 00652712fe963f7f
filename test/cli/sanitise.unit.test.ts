import { expect, test } from "bun:test";
import fc from "fast-check";
import { createSanitiser, revealPath, sanitise } from "../../src/cli/sanitise.ts";
import { colourPatch, paletteOf } from "../../src/cli/views/changes.ts";

test.each([
  ["colours", "a\x1b[1;31mb\x1b[0m", "ab"],
  ["a clipboard write", "a\x1b]52;c;aGk=\x07b", "ab"],
  ["a link", "\x1b]8;;http://x\x1b\\a\x1b]8;;\x1b\\b", "ab"],
  ["8-bit sequences", "a\x9b2Jb\x9d0;title\x9c", "ab"],
  ["overwriting", "a\r\b\x7fb\r\n", "ab\n"],
  ["reordering", "a\u202eb", "ab"],
  ["an unfinished string, up to the line's end", "a\x1b]0;title\nb", "a\nb"],
  ["nothing from plain text", "é\t👩‍💻 [0m\n", "é\t👩‍💻 [0m\n"],
])("removes %s", (_, text, clean) => {
  expect(sanitise(text)).toBe(clean);
});

test("however text is split, the result is the same and has no controls", () => {
  const piece = fc.string({ unit: fc.constantFrom(..."\x1b\x1b[]P\\0;m\x07\x9b\x9d\x9c\r\n\0aé") });
  const holds = fc.property(fc.array(piece), (pieces) => {
    const clean = pieces.map(createSanitiser()).join("");
    expect(clean).toBe(sanitise(pieces.join("")));
    expect(clean).not.toMatch(/[^\P{Cc}\n]/u);
  });
  fc.assert(holds, { seed: 7, numRuns: 1000 });
});

test("a file name hides nothing", () => {
  expect(revealPath("a\x1b[2K\nb")).toBe("a<U+001B>[2K\\nb");
});

test("a patch is coloured by line across chunks, with controls spelled out", async () => {
  const tag = (name) => (text) => `${name}(${text})`;
  const style = { bold: tag("B"), cyan: tag("C"), green: tag("G"), red: tag("R") };
  const chunks = ["diff\n--- a\n@@\n--", "- x\n+\x1b]0;y\n z\n"].map((text) => Buffer.from(text));
  expect((await Array.fromAsync(colourPatch(chunks, paletteOf(style)))).join("")).toBe(
    "B(diff)\nB(--- a)\nC(@@)\nR(--)R(- x)\nG(+<U+001B>]0;y)\n z\n",
  );
});
