// Text from an agent or a file may repeat anything, and must not hold a parser up.

import { isLimitNotice, resetTimeIn } from "../../src/api/usage-limit.ts";
import { sanitise } from "../../src/cli/sanitise.ts";
import { createSplitter, forViewers } from "../../src/engine/terminals/sequences.ts";
import { fillCommand } from "../../src/formats/graph/shell-slots.ts";
import { findJsonFault } from "../../src/formats/json-fault.ts";
import type { Group } from "../benchmark.ts";
import { atMostTimes, interleave } from "../compare.ts";

const LENGTH = 20_000;
/** Ten times the text takes a linear parser ten times as long, and a quadratic one a hundred. */
const MAX_GROWTH = 20;
const ESCAPES = ["\x1b]", "\x1b[", "\x1b", "1;", " ", "\r"];

const PARSERS: [name: string, parse: (text: string) => unknown, opening: string, repeated: string[]][] = [
  [
    "usage limits",
    (text) => isLimitNotice(text) || resetTimeIn(text),
    "resets in ",
    ["1", "1a", "1 and ", "resets in 1", "."],
  ],
  ["JSON faults", findJsonFault, "[", ["[", '"', "1,", " ", '{"a":']],
  ["terminal sequences", (text) => forViewers(createSplitter()(Buffer.from(text))), "\x1b[", ESCAPES],
  ["text for the terminal", sanitise, "\x1b[", ESCAPES],
  ["parameter slots", (text) => fillCommand([text, ""], ["a b"]), "", ["<", "(", "#\n", "<<a ", "\t"]],
];

export const parsers: Group = async function* () {
  const parseAll = (length: number) => async () => {
    for (const [, parse, opening, repeated] of PARSERS)
      for (const piece of repeated) parse(`${opening}${piece.repeat(length / piece.length)}z`);
  };
  const [short, long] = await interleave(5, [
    { name: "a tenth as long", run: parseAll(LENGTH) },
    { name: "Five parsers on repetitive text", run: parseAll(10 * LENGTH) },
  ]);
  yield atMostTimes(MAX_GROWTH, long, short);
};
