// Text from an agent or a file may repeat anything, and must not hold a parser up.
import { expect, test } from "bun:test";
import { sanitise } from "../../src/cli/sanitise.ts";
import { fillCommand } from "../../src/contract/graph/shell-slots.ts";
import { findJsonFault } from "../../src/contract/json-fault.ts";
import { isLimitNotice, resetTimeIn } from "../../src/contract/usage-limit.ts";
import { createSplitter, forViewers } from "../../src/engine/terminals/sequences.ts";

/** At this length, linear work takes milliseconds and quadratic work many seconds. */
const LENGTH = 200_000;
const MAX_PROCESSOR_MS = 1000;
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

test.each(PARSERS)("%s: time grows in step with length", (_, parse, opening, repeated) => {
  const slow = repeated.filter((piece) => {
    const before = process.cpuUsage();
    parse(`${opening}${piece.repeat(LENGTH / piece.length)}z`);
    return process.cpuUsage(before).user / 1000 > MAX_PROCESSOR_MS;
  });
  expect(slow).toEqual([]);
});
