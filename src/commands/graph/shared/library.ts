// Where graphs come from (files, the user's saved ones, and those in the binary), and their parameters.

import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { errnoOf, TangleError } from "../../../base/errors.ts";
import { tangleHome } from "../../../base/local-engine.ts";
import { writePrivateFile } from "../../../base/private-file.ts";
import { closest, didYouMean } from "../../../base/suggest.ts";
import { flag, usageError } from "../../../cli/flags.ts";
import type { Resolving } from "../../../client/profile/resolve.ts";
import { readDocument } from "../../../formats/graph/document.ts";
import type { WrittenProfile } from "../../../formats/graph/draft.ts";
import { allNodes, type Graph, type GraphSource } from "../../../formats/graph/graph.ts";
import { valueAt } from "../../../formats/graph/match.ts";
import { readGraph } from "../../../formats/graph/read.ts";
import type { AgentProfile } from "../../../formats/profile/schema.ts";
import { readUserText, resolveUserPath } from "../../../formats/user-file.ts";
import type { GateAnswer } from "../../../graph/run/request.ts";
import bestOfN from "./built-in/best-of-n.graph.yaml" with { type: "text" };
import fixUntilGreen from "./built-in/fix-until-green.graph.yaml" with { type: "text" };
import haikuReview from "./built-in/haiku-review.graph.yaml" with { type: "text" };
import implementReview from "./built-in/implement-review.graph.yaml" with { type: "text" };

/** The text of each graph that comes with the binary, by name. */
export const BUILT_IN: ReadonlyMap<string, string> = new Map([
  ["best-of-n", bestOfN],
  ["fix-until-green", fixUntilGreen],
  ["haiku-review", haikuReview],
  ["implement-review", implementReview],
]);

const SUFFIX = ".graph.yaml";
export const GRAPH_NAME = /^\w[\w.-]{0,99}$/;

const savedFolder = (): string => join(tangleHome(), "graphs");
const savedPath = (name: string): string => join(savedFolder(), name + SUFFIX);
const labelOf = ({ name, path }: GraphSource): string => path ?? name;

function savedNames(): string[] {
  const files = existsSync(savedFolder()) ? readdirSync(savedFolder()) : [];
  return files.flatMap((file) => (file.endsWith(SUFFIX) ? file.slice(0, -SUFFIX.length) : [])).sort();
}

/** A pipe counts, for `<(…)`. A folder that shares a graph's name does not hide it. */
const isFile = (path: string): boolean => existsSync(path) && !statSync(path).isDirectory();

/** A file, else a saved graph, else a built-in one. */
export async function findGraph(nameOrFile: string): Promise<GraphSource> {
  const file = resolveUserPath(nameOrFile);
  const isName = GRAPH_NAME.test(nameOrFile);
  if (isName && !isFile(file)) {
    const path = savedPath(nameOrFile);
    if (isFile(path)) return { name: nameOrFile, origin: "saved", path, text: await readUserText(path) };
    const text = BUILT_IN.get(nameOrFile);
    if (text) return { name: nameOrFile, origin: "built-in", text };
    if (!/\.(ya?ml|json)$/i.test(nameOrFile)) {
      const nearby = [SUFFIX, ".yaml", ".yml", ".json"].map((suffix) => nameOrFile + suffix).find(isFile);
      throw new TangleError("NOT_FOUND", `There is no graph called ${nameOrFile}`, {
        cause: "it is not a file, a saved graph or a built-in one",
        nextStep: didYouMean(nearby ?? closest(nameOrFile, [...savedNames(), ...BUILT_IN.keys()])),
        fix: "tangle graph list",
      });
    }
  }
  const name = basename(file).replace(/(\.graph)?\.(ya?ml|json)$/i, "");
  return { name, origin: "file", path: file, text: await readUserText(file) };
}

async function resolveWritten({ part }: WrittenProfile, folder: string, resolving: Resolving): Promise<AgentProfile> {
  const { checkAssembled, inlineRefs, resolveProfile } = await import("../../../client/profile/resolve.ts");
  if (typeof part !== "string") return checkAssembled(await inlineRefs(part, resolving));
  const isPlaced = /^(~\/|github:|https?:)/.test(part);
  return resolveProfile(isPlaced ? part : resolve(folder, part), {}, resolving);
}

/** Tangle applies these only where a check node gets a sandbox of its own. */
const OWN_SANDBOX_FIELDS = ["environment", "egress", "resources", "runtime"] as const;

/** Checks it and fills in its parameters, which are as typed after --param. */
export async function loadGraph(
  source: GraphSource,
  params: Record<string, string>,
  { signal = new AbortController().signal, warn = () => {} }: Partial<Resolving> = {},
): Promise<Graph> {
  const { graph, profiles, invalid } = readGraph(source.text, labelOf(source), { params });
  const folder = source.path ? dirname(source.path) : ".";
  const resolved = new Map<string, AgentProfile>();
  const problems = [];
  for (const written of profiles.filter(({ part }) => typeof part === "string" || part.resources)) {
    const key = JSON.stringify(written.part);
    try {
      const profile = resolved.get(key) ?? (await resolveWritten(written, folder, { signal, warn }));
      resolved.set(key, profile);
      written.node.profile = { ...profile, name: written.node.id };
    } catch (thrown) {
      const { code, summary, advice } = TangleError.from(thrown);
      if (code !== "FILE_INVALID" && code !== "PROFILE_INVALID") throw thrown;
      const suggestion = advice.nextStep ?? "A profile's path starts from the graph's folder.";
      problems.push({ at: written.at, message: `cannot be used. ${summary.replace(/\.$/, "")}`, suggestion });
    }
  }
  if (problems.length > 0) throw invalid(problems);
  for (const node of allNodes(graph)) {
    const unused = OWN_SANDBOX_FIELDS.filter((field) => node.kind === "command" && node.check?.[field] !== undefined);
    if (unused.length > 0)
      warn(
        `${node.id} runs in the run's sandbox, on the run's terms, so its check's ${unused.join(", ")} will not apply`,
      );
  }
  return graph;
}

/** For drawing: required parameters may be missing, and nothing that a profile refers to is read. */
export async function previewGraph(source: GraphSource, params: Record<string, string> = {}): Promise<Graph> {
  return readGraph(source.text, labelOf(source), { params, preview: true }).graph;
}

type GraphListing = Omit<GraphSource, "text"> & { describe?: string };

async function listing(name: string, origin: GraphSource["origin"], path?: string): Promise<GraphListing> {
  try {
    const text = path ? await readUserText(path) : (BUILT_IN.get(name) ?? "");
    const describe = valueAt(readDocument(text, name).value, "/describe");
    return { name, origin, path, describe: typeof describe === "string" ? describe.trim() : undefined };
  } catch {
    // Running it says what is wrong.
    return { name, origin, path, describe: "(cannot be read)" };
  }
}

/** The saved graphs, then the built-in ones that they do not hide. */
export function listGraphs(): Promise<GraphListing[]> {
  const saved = savedNames();
  const builtIn = [...BUILT_IN.keys()].filter((name) => !saved.includes(name));
  return Promise.all([
    ...saved.map((name) => listing(name, "saved", savedPath(name))),
    ...builtIn.map((name) => listing(name, "built-in")),
  ]);
}

/** A different graph of that name is kept beside it, at `backup`. */
export async function saveGraph(name: string, text: string): Promise<{ source: GraphSource; backup?: string }> {
  const path = savedPath(name);
  const differs = existsSync(path) && readFileSync(path, "utf8") !== text;
  const backup = differs ? `${path}.${crypto.randomUUID().slice(0, 8)}.bak` : undefined;
  if (backup) copyFileSync(path, backup);
  writePrivateFile(path, text);
  return { source: { name, origin: "saved", path, text }, backup };
}

function writeRevision(folder: string, stem: string, suffix: string, text: string, mode: number): [string, string] {
  for (let revision = 2; ; revision++) {
    const name = `${stem}.r${revision}`;
    try {
      writeFileSync(join(folder, name + suffix), text, { flag: "wx", mode, flush: true });
      return [name, join(folder, name + suffix)];
    } catch (thrown) {
      if (errnoOf(thrown) !== "EEXIST") throw thrown;
    }
  }
}

/** As `<name>.r2`, or the next number that is free: beside the old file, or else among the saved graphs. */
export function saveRevision(old: GraphSource, text: string): GraphSource {
  const stem = old.name.replace(/\.r\d+$/, "");
  const file = old.origin === "file" && old.path ? statSync(old.path, { throwIfNoEntry: false }) : undefined;
  if (old.path && file?.isFile()) {
    const own = old.path.match(/(\.graph)?\.(ya?ml|json)$/i)?.[0] ?? SUFFIX;
    const suffix = /json$/i.test(own) && !text.trimStart().startsWith("{") ? SUFFIX : own;
    try {
      const [name, path] = writeRevision(dirname(old.path), stem, suffix, text, (file.mode & 0o666) | 0o600);
      return { name, origin: "file", path, text };
    } catch (thrown) {
      if (!/^(EACCES|EPERM|EROFS)$/.test(errnoOf(thrown) ?? "")) throw thrown;
    }
  }
  mkdirSync(savedFolder(), { recursive: true, mode: 0o700 });
  const savedStem = GRAPH_NAME.test(`${stem}.r999`) ? stem : "graph";
  const [name, path] = writeRevision(savedFolder(), savedStem, SUFFIX, text, 0o600);
  return { name, origin: "saved", path, text };
}

export const PARAM_FLAG = flag.string("key=value", "Set one of the graph's parameters", {
  repeatable: true,
  format: { pattern: /^[^=]+=/, expected: "key=value" },
});

/** A gate that is named several times gets its answers in that order, one for each visit. */
export function splitParams(pairs: readonly string[]): { params: Record<string, string>; answers: GateAnswer[] } {
  const params = new Map<string, string>();
  const answers = [];
  for (const pair of pairs) {
    const [key, value] = [pair.slice(0, pair.indexOf("=")), pair.slice(pair.indexOf("=") + 1)];
    if (key.startsWith("gate.")) answers.push({ gate: key.slice("gate.".length), choice: value });
    else if (params.has(key)) throw usageError(`--param ${key} is given twice`);
    else params.set(key, value);
  }
  return { params: Object.fromEntries(params), answers };
}
