import { describe, expect, test } from "bun:test";
import { existsSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { readTaskFile } from "../../src/commands/batch/shared/tasks/file.ts";
import { useWorld } from "../drivers/contract.ts";
import { createWorld } from "../support/world.ts";

const folder = mkdtempSync(join(process.env.HOME as string, "tasks-"));

function read(name: string, content: string | Uint8Array, warn = (_: string) => {}) {
  writeFileSync(join(folder, name), content);
  return readTaskFile(join(folder, name), warn);
}

const TASKS = [
  { id: "007", message: 'Say "é", twice\nplease' },
  { id: "2", message: "Go", verify: "true", timeoutMs: 5000 },
];
const CSV = 'id,message,verify,timeoutMs\n007,"Say ""é"", twice\nplease",,\n2,Go,true,5000\n';

test.each([
  ["tasks.json", JSON.stringify(TASKS)],
  [
    "wrapped.json",
    `\ufeff${JSON.stringify(
      {
        tasks: [
          { ...TASKS[0], verify: null },
          { ...TASKS[1], id: 2 },
        ],
      },
      null,
      2,
    )}`,
  ],
  ["tasks.jsonl", `\n${TASKS.map((task) => JSON.stringify(task)).join("\r\n\r\n")}\r\n`],
  ["lines.json", TASKS.map((task) => JSON.stringify(task)).join("\n")],
  [
    "tasks.yaml",
    'tasks:\n  - id: 007\n    message: |-\n      Say "é", twice\n      please\n  - {id: 2, message: Go, verify: true, timeoutMs: 5000}\n',
  ],
  ["tasks.csv", CSV],
  ["utf16.csv", Buffer.from(`\ufeff${CSV.replaceAll("\n", "\r\n")}`, "utf16le")],
  [
    "excel.csv",
    'sep=;\nMy "tasks;;;\n;;;\nTimeout ms; Task ID ;PROMPT;Verify\n;007;"Say ""é"", twice\nplease";\n;;;\n5000;2;Go;true\n',
  ],
  ["tasks.txt", 'id\tmessage\tverify\ttimeoutMs\n007\t"Say ""é"", twice\nplease"\t\t\n2\tGo\ttrue\t5000\n'],
])("%s gives the same tasks", async (name, content) => {
  expect(await read(name, content)).toEqual(TASKS);
});

test.each([
  ["a.csv", 'id,message\na,"two\nlines"\n\na,again\n', 'line 5: the id "a" is already at line 2'],
  ["b.csv", "id,message\nbad id,x\nb, \n", /line 2: id: must be 1 to 128[\s\S]*line 3: message: must not be empty/],
  ["c.csv", "id,message\na,Fix this, then that\n", "line 2 has more cells"],
  [
    "points.csv",
    "id;message;timeoutMs\na;b;5.000\n",
    'line 2: timeoutMs: Invalid type: Expected number but received "5.000"',
  ],
  ["blank.json", '[{"id":"a","message":"x","verify":" "}]', "verify: must not be blank"],
  ["extra.yaml", "verify: make\ntasks:\n  - {id: a, message: x}\n", 'it also has "verify"'],
  ["d.csv", "name,text\na,b\n", "headings id and message"],
  ["e.yaml", "- id: a\n  message: x\n- id: b\n  mesage: x\n", /line 3: message: is missing/],
  ["f.yaml", "- id: a\n  id: b\n", "line 2"],
  ["g.jsonl", '{"id":"a","message":"x"}\n{"id":\n', "line 2 is not JSON"],
  ["h.json", '[{"id":"a","message":"x"},{"id":"-b","message":"x"}]', "tasks[1]: id"],
  ["i.json", '{"tasks":[],"backends":[]}', "--request"],
  ["j.json", " \n", "no tasks"],
])("%s is refused with the place", async (name, content, place) => {
  const error = await read(name, content).catch((thrown) => thrown);
  expect([error.code, error.advice.cause]).toEqual([
    "FILE_INVALID",
    typeof place === "string" ? expect.stringContaining(place) : expect.stringMatching(place),
  ]);
});

test("a column that is not used is named", async () => {
  const warnings: string[] = [];
  await read("typo.csv", "id,message,verfy\na,b,c\n", (message) => warnings.push(message));
  expect(warnings).toEqual([expect.stringContaining("verfy")]);
});

test("any message survives a spreadsheet's quoting, and any text at all gives tasks or a coded error", async () => {
  const text = fc.string({ unit: fc.constantFrom(...'ab,;|"\n\t -:[]{}&*#') });
  await fc.assert(
    fc.asyncProperty(text, fc.constantFrom(",", ";", "\t", "|"), async (middle, separator) => {
      const message = `x${middle}x`;
      expect(await read("any.csv", `id${separator}message\na${separator}"${message.replaceAll('"', '""')}"\n`)).toEqual(
        [{ id: "a", message }],
      );
      for (const [name, start] of [
        ["any.csv", "id,message\n"],
        ["any.yaml", "- id: a\n  message: "],
        ["any.json", "["],
      ]) {
        await read(name, start + middle).catch((error) => expect(error.code).toBe("FILE_INVALID"));
      }
    }),
    { seed: 11, numRuns: 150 },
  );
});

describe("batch run refuses, before an engine starts,", () => {
  const current = useWorld(createWorld);
  const ONE = ["--task", "t=x", "--backend", "a=pi"];
  test.each([
    [64, "needs a --backend", ["--task", "t=x"]],
    [64, "needs tasks", ["--backend", "a=pi"]],
    [64, "b=nobody names no harness", [...ONE, "--backend", "b=nobody"]],
    [64, '--backend repeats the id "a"', [...ONE, "--backend", "a=codex"]],
    [64, '--task repeats the id "t"', [...ONE, "--task", "t=y"]],
    [64, "nothing after", [...ONE, "--task", "u= "]],
    [64, "an id must be", [...ONE, "--task", "_u=x"]],
    [64, "exactly one --backend", [...ONE, "--backend", "b=codex", "--model", "m"]],
    [64, "--reuse-key", [...ONE, "--persistent"]],
    [64, "--idempotency-key", [...ONE, "--replay-only"]],
    [64, "need --verify", [...ONE, "--no-protect"]],
    [64, ".html, .csv or .xml", [...ONE, "--report", "report.pdf"]],
    [64, "--report cannot write", [...ONE, "--report", "nowhere/report.csv"]],
    [64, "--request", [...ONE, "--request", "request.json"]],
    [65, "backends.0.type", ["--request", "request.json"]],
    [65, "no such file", ["--tasks", "missing.json", "--backend", "a=pi"]],
    [65, "100,000", [...ONE, "--task", "u=x", "--reps", "60000"]],
  ])("with exit code %i: %s", async (code, said, flags) => {
    const world = current();
    world.write(".", {
      "request.json": '{"tasks":[{"id":"t","message":"x"}],"backends":[{"id":"a","type":"nobody"}]}',
    });
    const { exitCode, stderr } = await world.tangle(["batch", "run", ...flags]);
    expect([exitCode, stderr, existsSync(world.tangleHome)]).toEqual([code, expect.stringContaining(said), false]);
  });
});
