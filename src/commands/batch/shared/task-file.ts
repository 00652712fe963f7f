// A list of tasks as JSON, JSON Lines, YAML or CSV.

import { extname } from "node:path";
import * as v from "valibot";
import type { Scalar } from "yaml";
import { BatchTask, repeatedId } from "../../../api/batch/request.ts";
import { TangleError } from "../../../base/errors.ts";
import { describeIssue } from "../../../base/validate.ts";
import { parseUserJson, readUserText } from "../../../formats/user-file.ts";
import { readTable } from "../../../formats/user-table.ts";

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
    nextStep: "A task needs an id of its own and a message. It may have verify, context and timeoutMs.",
  });

const NOT_A_LIST = 'it must be a list, or an object with a "tasks" list';

/** A `verify` beside the tasks would otherwise be dropped. `x-` keys are where YAML keeps its anchors. */
function refuseOtherKeys(keys: string[], path: string): void {
  const other = keys.find((key) => key !== "tasks" && !key.startsWith("x-"));
  if (other) throw invalid(path, `it also has "${other}"; a whole request goes to --request`);
}

function fromJson(text: string, path: string): Entry[] {
  const value = parseUserJson(text, path) as { tasks?: unknown } | null;
  const list = Array.isArray(value) ? value : value?.tasks;
  if (!Array.isArray(list)) throw invalid(path, NOT_A_LIST);
  if (list !== value) refuseOtherKeys(Object.keys(value as object), path);
  return list.map((task, index) => ({ place: `tasks[${index}]`, value: task }));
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
  if (error) throw invalid(path, `${lineOf(error.pos[0])}: ${error.message}`);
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

const fromTable: Reader = (text, path, warn) =>
  readTable(text, path, { columns: COLUMNS, required: ["id", "message"], warn }).map(({ line, cells }) => {
    const { timeoutMs } = cells;
    // "5.000" is five thousand in much of the world, so it is left as text and refused.
    const timeout =
      timeoutMs !== undefined && /^\d+(\.00?|(\.\d+)?E\+?\d+)?$/i.test(timeoutMs) ? Number(timeoutMs) : timeoutMs;
    return { place: `line ${line}`, value: { id: "", message: "", ...cells, timeoutMs: timeout } };
  });

function readerFor(path: string, text: string): Reader {
  const extension = extname(path).toLowerCase();
  if (/^\.ya?ml$/.test(extension)) return fromYaml;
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

export async function readTaskFile(path: string, warn: (message: string) => void): Promise<BatchTask[]> {
  const text = await readUserText(path);
  const entries = text.trim() === "" ? [] : await readerFor(path, text)(text, path, warn);
  if (entries.length === 0) throw invalid(path, "it has no tasks");
  const tasks: BatchTask[] = [];
  const problems: string[] = [];
  for (const { place, value } of entries) {
    const parsed = v.safeParse(BatchTask, tidied(value));
    if (parsed.success) tasks.push(parsed.output);
    else problems.push(...parsed.issues.map((issue) => `${place}: ${describeIssue(issue)}`));
  }
  const twice = problems.length === 0 && repeatedId(tasks);
  if (twice)
    problems.push(`${entries[twice.second]?.place}: the id "${twice.id}" is already at ${entries[twice.first]?.place}`);
  if (problems.length === 0) return tasks;
  const more = problems.length > MAX_PROBLEMS ? [`and ${problems.length - MAX_PROBLEMS} more`] : [];
  throw invalid(path, [...problems.slice(0, MAX_PROBLEMS), ...more].join("\n"));
}
