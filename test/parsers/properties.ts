// What the properties of every parser share.
import { expect } from "bun:test";
import fc from "fast-check";
import { TangleError } from "../../src/base/errors.ts";

export const SEEDED = { seed: 11, numRuns: 300, includeErrorInReport: true };

/** Text made of a parser's own tokens, which reaches further into it than random characters do. */
export const textOf = (tokens: string[], maxLength = 12) =>
  fc.array(fc.constantFrom(...tokens), { maxLength, size: "max" }).map((parts) => parts.join(""));

export const chunkSizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });

export function* cut(bytes: Uint8Array, sizes: number[]) {
  for (let at = 0, turn = 0; at < bytes.length; turn++) {
    const size = sizes[turn % sizes.length];
    yield bytes.subarray(at, at + size);
    at += size;
  }
}

/** Swallows a refusal with one of these codes, and nothing else. */
export const refusedAs =
  (...codes: string[]) =>
  (thrown: unknown): undefined => {
    if (!(thrown instanceof TangleError)) throw thrown;
    expect(codes).toContain(thrown.code);
  };

export function unlessRefused<Value>(code: string, parse: () => Value): Value | undefined {
  try {
    return parse();
  } catch (thrown) {
    return refusedAs(code)(thrown);
  }
}
