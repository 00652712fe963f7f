// A list of tasks, ours or another tool's, as JSON, JSON Lines, YAML or CSV.

import { extname } from "node:path";
import * as v from "valibot";
import type { Scalar } from "yaml";
import { type BatchTask, repeatedId } from "../../../../api/batch/request.ts";
import { TangleError } from "../../../../base/errors.ts";
import { LIMITS } from "../../../../base/names.ts";
import { describeIssue } from "../../../../base/validate.ts";
import { readStdin } from "../../../../cli/ask.ts";
import { slipIn } from "../../../../formats/slips.ts";
import { parseUserJson, readUserText } from "../../../../formats/user-file.ts";
import { readTable } from "../../../../formats/user-table.ts";
import { SWE_BENCH_COLUMNS, schemaFor, type WrittenTask } from "./foreign.ts";

const MAX_PROBLEMS = 10;
const COLUMNS = {
  id: ["id", "taskid"],
  message: ["message", "prompt"],
  context: ["context"],
  timeoutMs: ["timeoutms"],
  verify: ["verify"],
};

/** A task as written, and where: "line 3" or "tasks[2]". */
interface Entry {
  place: string;
  value: unknown;
}

type Reader = (text: string, path: string, warn: (message: string) => void) => Entry[] | Promise<Entry[]>;

const invalid = (path: string, cause: string): TangleError =>
  new TangleError("FILE_INVALID", `${path} is not a valid list of tasks`, {
    cause,
    nextStep: "A task needs an id of its own and a message, unless it is a SWE-bench row or a listed issue.",
  });

const NOT_A_LIST = 'it must be a list, or an object with a "tasks" list';

/** A `verify` beside the tasks would otherwise be dropped. `x-` keys are where YAML keeps its anchors. */
function refuseOtherKeys(keys: string[], path: string): void {
  const other = keys.find((key) => key !== "tasks" && !key.startsWith("x-"));
  if (other) throw invalid(path, `it also has "${other}"; a whole request goes to --request`);
}

/** The line on which each object at that depth starts, if the list has several lines. */
function lineOfEach(json: string, depth: number): number[] {
  const lines: number[] = [];
  let [line, open] = [1, 0];
  // With its escapes gone, a string is a plain run, which a pattern can skip at any length.
  for (const [mark] of json.replace(/\\./g, "").matchAll(/"[^"]*"|[{}[\]\n]/g)) {
    if (mark === "\n") line++;
    if (mark === "{" && open === depth) lines.push(line);
    open += Number(mark === "{" || mark === "[") - Number(mark === "}" || mark === "]");
  }
  return lines.at(-1) === 1 ? [] : lines;
}

function fromJson(text: string, path: string): Entry[] {
  const value = parseUserJson(text, path) as { tasks?: unknown } | null;
  const list = Array.isArray(value) ? value : value?.tasks;
  if (!Array.isArray(list)) throw invalid(path, NOT_A_LIST);
  if (list !== value) refuseOtherKeys(Object.keys(value as object), path);
  const lines = lineOfEach(text, list === value ? 1 : 2);
  return list.map((task, index) => ({
    place: `tasks[${index}]${lines[index] ? `, line ${lines[index]}` : ""}`,
    value: task,
  }));
}

function fromJsonLines(text: string, path: string): Entry[] {
  return text.split("\n").flatMap((line, index) => {
    if (line.trim() === "") return [];
    try {
      return { place: `line ${index + 1}`, value: JSON.parse(line) };
    } catch {
      throw invalid(path, `line ${index + 1} is not JSON`);
    }
  });
}

async function fromYaml(text: string, path: string): Promise<Entry[]> {
  const { isMap, isScalar, isSeq, LineCounter, parseDocument } = await import("yaml");
  const lineCounter = new LineCounter();
  const document = parseDocument(text, { lineCounter, prettyErrors: false, merge: true });
  const lineOf = (offset = 0): string => `line ${lineCounter.linePos(offset).line}`;
  const [error] = document.errors;
  if (error) {
    const line = text.split("\n")[lineCounter.linePos(error.pos[0]).line - 1] ?? "";
    const advice = slipIn(line) ?? (/^ *\t/m.test(text) ? "Indent with spaces, not tabs." : undefined);
    throw invalid(path, `${lineOf(error.pos[0])}: ${[error.message, advice].filter(Boolean).join(". ")}`);
  }
  const list = isMap(document.contents) ? document.contents.get("tasks", true) : document.contents;
  if (!isSeq(list)) throw invalid(path, NOT_A_LIST);
  const keys = isMap(document.contents) ? document.contents.items.map(({ key }) => String(key)) : [];
  refuseOtherKeys(keys, path);
  return list.items.map((item) => {
    if (!isMap(item)) return { place: lineOf(isScalar(item) ? item.range?.[0] : list.range?.[0]), value: item };
    // `id: 007` and `verify: true` are text, whatever YAML makes of them.
    for (const { key, value: node } of item.items) {
      if (!["id", "message", "verify"].includes(String(key))) continue;
      if (isScalar(node) && node.value !== null && typeof node.value !== "string") (node as Scalar).value = node.source;
    }
    try {
      return { place: lineOf(item.range?.[0]), value: item.toJS(document) };
    } catch (thrown) {
      throw invalid(path, `${lineOf(item.range?.[0])}: ${(thrown as Error).message}`);
    }
  });
}

/** A row has more columns than are used, and that is no slip. */
const fromSweBenchTable: Reader = (text, path) =>
  readTable(text, path, { columns: SWE_BENCH_COLUMNS, required: ["instance_id"], keepsEnds: true, warn() {} }).map(
    ({ line, cells }) => ({
      place: `line ${line}`,
      value: cells,
    }),
  );

const fromTable: Reader = (text, path, warn) =>
  readTable(text, path, { columns: COLUMNS, required: ["id", "message"], warn }).map(({ line, cells }) => {
    const { timeoutMs } = cells;
    // "5.000" is five thousand in much of the world, so it is left as text and refused.
    const timeout =
      timeoutMs !== undefined && /^\d+(\.00?|(\.\d+)?E\+?\d+)?$/i.test(timeoutMs) ? Number(timeoutMs) : timeoutMs;
    return { place: `line ${line}`, value: { id: "", message: "", ...cells, timeoutMs: timeout } };
  });

/** A whole cell, in a line that may come after a title. */
const SWE_BENCH_HEADING = /(^|[,;\t|])[ "]*instance[_ -]?id[ "]*([,;\t|]|$)/i;

function readerFor(path: string, text: string): Reader {
  const extension = extname(path).toLowerCase();
  if (/^\.ya?ml$/.test(extension)) return fromYaml;
  if (!/^\s*[[{]/.test(text) && text.split("\n", 10).some((line) => SWE_BENCH_HEADING.test(line)))
    return fromSweBenchTable;
  if (/^\.[ct]sv$/.test(extension)) return fromTable;
  // People save JSON Lines as .json, and the other way round.
  if (/^\s*\{(?!\s*"tasks")[^\n]*\}[ \t]*(\n\s*\{|\s*$)/.test(text)) return fromJsonLines;
  if (/^\s*[[{]/.test(text) || extension.includes("json")) return fromJson;
  return /^(-[ \n]|tasks:)/m.test(text) ? fromYaml : fromTable;
}

/** Exporters write a number for an id, and null for what is absent. */
function tidied(value: unknown): unknown {
  if (typeof value !== "object" || value === null || Array.isArray(value)) return value;
  const fields = Object.entries(value).filter(([, field]) => field !== null && field !== undefined);
  return Object.fromEntries(
    fields.map(([key, field]) => [key, key === "id" && Number.isInteger(field) ? `${field}` : field]),
  );
}

/** `-` is stdin. `from` is the batch's folder, in which a task's commit is looked for. */
export async function readTaskFile(
  given: string,
  warn: (message: string) => void,
  { from, signal = new AbortController().signal }: { from?: string; signal?: AbortSignal } = {},
): Promise<BatchTask[]> {
  const path = given === "-" ? "stdin" : given;
  const text = await (given === "-"
    ? readStdin("The list of tasks", LIMITS.inputFileBytes, signal)
    : readUserText(path));
  const entries = text.trim() === "" ? [] : await readerFor(path, text)(text, path, warn);
  if (entries.length === 0) throw invalid(path, "it has no tasks");
  const tasks: WrittenTask[] = [];
  const problems: string[] = [];
  for (const { place, value } of entries) {
    const parsed = v.safeParse(schemaFor(value), tidied(value));
    if (parsed.success) tasks.push(parsed.output);
    else problems.push(...parsed.issues.map((issue) => `${place}: ${describeIssue(issue)}`));
  }
  const twice = problems.length === 0 && repeatedId(tasks);
  if (twice)
    problems.push(`${entries[twice.second]?.place}: the id "${twice.id}" is already at ${entries[twice.first]?.place}`);
  if (problems.length === 0 && tasks.some(({ ref }) => ref)) {
    const { settleCommit } = await import("./commits.ts");
    for (const [index, task] of tasks.entries()) {
      const problem = await settleCommit(task, from, signal);
      if (problem) problems.push(`${entries[index]?.place}: ${problem}`);
    }
  }
  const keepsAnswers = tasks.some(({ ref, testPatch, solution }) => !ref && (testPatch || solution));
  if (
    keepsAnswers &&
    from &&
    given !== "-" &&
    (await (await import("./commits.ts")).isCopiedWith(from, path, signal))
  ) {
    throw new TangleError("USAGE", `${path} has hidden tests or solutions, and the agent would get it with ${from}`, {
      nextStep: "Move it out of the project, or have git ignore it.",
    });
  }
  if (problems.length === 0) return tasks;
  const more = problems.length > MAX_PROBLEMS ? [`and ${problems.length - MAX_PROBLEMS} more`] : [];
  throw invalid(path, [...problems.slice(0, MAX_PROBLEMS), ...more].join("\n"));
}
