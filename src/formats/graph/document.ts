// A graph file's text as plain values, and the line of each. JSON is read as the YAML that it is.

import {
  isAlias,
  isMap,
  isNode,
  isScalar,
  isSeq,
  LineCounter,
  parseDocument,
  type YAMLError,
  type YAMLMap,
} from "yaml";
import { LIMITS } from "../../base/names.ts";
import { adviceOn, findJsonFault } from "../json-fault.ts";
import { isObject } from "../profile/shapes.ts";
import { slipIn } from "../slips.ts";
import { graphInvalid, type Place, type Problem } from "./problems.ts";

const MAX_NESTING = 100;
/** What a value counts for, besides its text, against the size limit. */
const VALUE_BYTES = 32;

export interface GraphDocument {
  value: unknown;
  /** Problems that did not stop parsing, such as a repeated key. */
  problems: Problem[];
  /** For a missing value, the line of the object that should hold it. */
  lineOf(at: Place): number | undefined;
}

/** A value with its size and depth once every alias is written out. */
interface Measured {
  value: unknown;
  bytes: number;
  depth: number;
}

const TOO_DEEP = { message: `nests more than ${MAX_NESTING} levels deep`, suggestion: "Flatten it." };

function explainSyntax({ code, message }: YAMLError, line: string): Pick<Problem, "message" | "suggestion"> {
  if (code === "RESOURCE_EXHAUSTION") return TOO_DEEP;
  if (code === "MULTIPLE_DOCS") return { message: "holds several documents", suggestion: "Keep one graph in a file." };
  const advise = (): string => {
    if (code === "TAB_AS_INDENT") return "Indent with spaces.";
    if (/[[{].*\$\{/.test(line)) return "Inside brackets, a parameter's slot needs quotes.";
    if (code === "BLOCK_AS_IMPLICIT_KEY") return 'Check the indentation, and quote text that holds ": ".';
    return "Check the indentation, quotes and brackets here and just above.";
  };
  return { message: `is not valid YAML or JSON: ${message.replace(/\.$/, "")}`, suggestion: slipIn(line) ?? advise() };
}

/** A Markdown fence, or a comment in JSON, which YAML would report as many faults on other lines. */
function findSlip(text: string, lineCounter: LineCounter): Problem | undefined {
  const fault = /^\s*(```|\/\/|\{)/.test(text) ? findJsonFault(text) : undefined;
  const suggestion = fault && /^(```|\/)/.test(text.slice(fault.offset)) && adviceOn(text, fault);
  if (!suggestion) return undefined;
  return { at: [], line: lineCounter.linePos(fault.offset).line, message: "is not valid YAML or JSON", suggestion };
}

const keyOf = (key: unknown): string => String(isScalar(key) ? key.value : key);

export function readDocument(text: string, name: string): GraphDocument {
  const lineCounter = new LineCounter();
  // The library's own search for repeated keys is quadratic.
  const parsed = parseDocument(text, { lineCounter, uniqueKeys: false, prettyErrors: false, resolveKnownTags: false });
  const lineAt = (node: unknown): number | undefined =>
    isNode(node) && node.range ? lineCounter.linePos(node.range[0]).line : undefined;

  // An unknown tag is only a warning, but `run: !grep x` would lose its first word.
  const faults = [...parsed.errors, ...parsed.warnings.filter(({ code }) => code === "TAG_RESOLVE_FAILED")];
  if (faults.length > 0) {
    const slip = findSlip(text, lineCounter);
    if (slip) throw graphInvalid(name, [slip]);
    const lines = text.split("\n");
    const firstOfLine = new Map<number, Problem>();
    for (const fault of faults) {
      const { line } = lineCounter.linePos(fault.pos[0]);
      if (!firstOfLine.has(line))
        firstOfLine.set(line, { at: [], line, ...explainSyntax(fault, lines[line - 1] ?? "") });
    }
    throw graphInvalid(name, [...firstOfLine.values()]);
  }

  const problems: Problem[] = [];
  const anchors = new Map<string, Measured>();
  function refuse(node: unknown, words: Pick<Problem, "message" | "suggestion">): never {
    throw graphInvalid(name, [{ at: [], line: lineAt(node), ...words }]);
  }

  function readMap(map: YAMLMap, at: Place): [unknown, Measured[]] {
    const own = new Map<string, unknown>();
    const merged: [string, unknown][] = [];
    const children = map.items.map(({ key, value }) => {
      const word = keyOf(key);
      const child = read(value, [...at, word]);
      const bases = word === "<<" ? [child.value].flat().reverse() : undefined;
      if (bases?.every(isObject)) for (const entry of bases.flatMap(Object.entries)) merged.push(entry);
      else if (!own.has(word)) own.set(word, child.value);
      else problems.push({ at: [...at, word], line: lineAt(key), message: "is given twice", suggestion: "Keep one." });
      return child;
    });
    return [Object.fromEntries([...merged, ...own]), children];
  }

  function readContent(node: unknown, at: Place): [unknown, Measured[]] {
    if (isMap(node)) return readMap(node, at);
    if (!isSeq(node)) return [isScalar(node) ? node.value : null, []];
    const children = node.items.map((item, index) => read(item, [...at, index]));
    return [children.map(({ value }) => value), children];
  }

  function read(node: unknown, at: Place): Measured {
    if (at.length > MAX_NESTING) refuse(node, TOO_DEEP);
    if (isAlias(node)) {
      const suggestion = `Define &${node.source} above it, or quote text that begins with *.`;
      const target = anchors.get(node.source) ?? refuse(node, { message: "has an alias with no anchor", suggestion });
      return at.length + target.depth > MAX_NESTING ? refuse(node, TOO_DEEP) : target;
    }
    // YAML reads a lone ! as a tag, and would drop it from `run: ! grep x`.
    if (isScalar(node) && node.tag === "!")
      problems.push({ at, message: "begins with !, which YAML drops", suggestion: "Put it in quotes." });
    const [value, children] = readContent(node, at);
    const measured = { value, bytes: VALUE_BYTES + (typeof value === "string" ? value.length : 0), depth: 0 };
    for (const child of children) {
      measured.bytes += child.bytes;
      measured.depth = Math.max(measured.depth, child.depth + 1);
    }
    if (measured.bytes > LIMITS.inputFileBytes)
      refuse(node, { message: "is over 64 MiB once its aliases are written out", suggestion: "Repeat less." });
    if (isNode(node) && node.anchor) anchors.set(node.anchor, measured);
    return measured;
  }

  function lineOf(at: Place): number | undefined {
    let node: unknown = parsed.contents;
    let line = lineAt(node) ?? 1;
    for (const step of at) {
      const pair = isMap(node) ? node.items.find(({ key }) => keyOf(key) === step) : undefined;
      node = isSeq(node) ? node.items[step as number] : pair?.value;
      line = lineAt(pair?.key ?? node) ?? line;
    }
    return line;
  }

  return { value: read(parsed.contents, []).value, problems, lineOf };
}
