// What we write for a shell is judged by real ones.
import { expect, test } from "bun:test";
import fc from "fast-check";
import { shellJoin } from "../../src/base/shell.ts";
import { fillCommand } from "../../src/formats/graph/shell-slots.ts";
import { SEEDED, textOf } from "./properties.ts";

const shells = fc.constantFrom("sh", "bash");
const values = textOf([..."a '\"\\\n$*~#;&(){}=!-é", "$(echo x)", "`echo x`", "$HOME", "END"], 6);
const printedBy = (shell: string, script: string) => Bun.spawnSync([shell, "-c", script]).stdout.toString();

test("quoted words reach a program as they were", () => {
  const survive = fc.property(shells, fc.array(values, { minLength: 1 }), (shell, words) => {
    expect(printedBy(shell, shellJoin(["printf", "%s|", ...words]))).toBe(`${words.join("|")}|`);
  });
  fc.assert(survive, { ...SEEDED, numRuns: 60 });
});

/** Each prints the value at its @ between angle brackets, and a newline. */
const COMMANDS = [
  "printf '<%s>\\n' @",
  "printf '%s\\n' '<@>'",
  `printf '%s\\n' "<@>"`,
  `printf '%s\\n' "$(printf '<%s>' @)"`,
  `printf '%s\\n' "$(printf %s "<@>")"`,
  "printf '%s\\n' \"`printf '<%s>' @`\"",
  "(printf '<%s>\\n' @)",
  "cat <<END\n<@>\nEND",
  "cat <<-END\n\t<@>\n\tEND",
  "case a in a) printf '<%s>\\n' @;; esac",
];
/** Each prints nothing, and could be mistaken for the start of a quotation. */
const DISTRACTIONS = [
  "# it's",
  ": \\' \\\"",
  `: "it's" '"'`,
  ": $((1 << 2))",
  ": $(( (1 + (2)) ))",
  ": a#'b\n'",
  ": <<'END'\nit's\nEND",
  ": <<END\nEND",
  ": <<A <<B\n'\nA\n\"\nB",
  ": <<'E.O.F'\nit's\nE.O.F",
  ":&&# it's\n:",
  "(:)# it's",
  ": $(:)#'b\n'",
];

test("a parameter is printed as it is, in any quoting and after any other command", () => {
  const steps = fc.array(fc.tuple(fc.constantFrom(...DISTRACTIONS), fc.constantFrom(...COMMANDS), values), {
    minLength: 1,
    maxLength: 3,
  });
  const isText = fc.property(shells, steps, (shell, script) => {
    const pieces = script
      .map(([before, command]) => `${before}\n${command}\n`)
      .join("")
      .split("@");
    const filled = script.map(([, , value]) => value);
    const printed = printedBy(shell, fillCommand(pieces, filled) ?? "echo refused");
    expect(printed).toBe(filled.map((value) => `<${value}>\n`).join(""));
  });
  fc.assert(isText, { ...SEEDED, numRuns: 120 });
});
