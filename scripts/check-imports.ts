// Holds `src/` to the table in docs/architecture.md: arrows point one way, and no file imports itself by any road.
// Type imports count.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "./paths.mjs";

const ENGINE = ["api", "channel", "drivers", "formats", "harnesses", "limits", "workspace"];

/** What a folder or file may import besides its own folder and `base/`. Every entry that it is under counts. */
const MAY_IMPORT: Record<string, string[]> = {
  "main.ts": ["cli", "client", "commands", "drivers", "graph", "guest", "server"],
  "workspace/snapshot/unpack-upload.ts": ["formats"],
  "workspace/changes/store.ts": ["api"],
  "limits/": ["workspace"],
  "api/": ["formats"],
  "graph/": ["api", "formats"],
  "harnesses/": ["api", "channel", "formats"],
  "guest/": ["channel", "limits", "workspace"],
  // The guest answers the API's file requests itself.
  "guest/files.ts": ["api"],
  "drivers/": ["api", "channel", "limits", "workspace"],
  "drivers/docker/": ["formats"],
  "drivers/kubernetes/": ["formats"],
  "engine/": ENGINE,
  "engine/terminals/link.ts": ["web"],
  "runs/": [...ENGINE, "engine", "graph"],
  "server/": [...ENGINE, "engine", "runs", "web"],
  "client/": ["api", "formats", "workspace"],
  "forge/": ["api", "workspace"],
  "mcp/": ["api", "client"],
  "web/": ["api", "client", "formats"],
  "cli/": ["api", "formats"],
  "commands/": ["api", "cli", "client", "forge", "formats", "graph", "mcp", "web", "workspace"],
  // These start the server, or work on its files while it is not running.
  "commands/serve": ["server", "engine", "drivers"],
  "commands/engine/restore.ts": ["server", "engine"],
};

const SOURCE = join(ROOT, "src");
const RELATIVE_IMPORT = /\b(?:from |import[ (]\s*|require\()"(\.[^"]+)"/g;
const folderOf = (path: string): string | undefined => path.split("/")[0];

const importsOf = new Map(
  [...new Bun.Glob("**/*.{ts,tsx,js}").scanSync(SOURCE)].sort().map((file) => {
    const specifiers = [...readFileSync(join(SOURCE, file), "utf8").matchAll(RELATIVE_IMPORT)];
    return [file, specifiers.map(([, specifier = ""]) => join(dirname(file), specifier))];
  }),
);

function breachesIn([file, targets]: [string, string[]]): string[] {
  const granted = Object.entries(MAY_IMPORT).flatMap(([place, folders]) => (file.startsWith(place) ? folders : []));
  const allowed = [folderOf(file), "base", ...granted];
  // Outside `src/` only data is in reach, such as package.json and the docs that the binary embeds.
  const isData = (target: string): boolean => target.startsWith("../") && /\.(json|md)$/.test(target);
  return [...new Set(targets)]
    .filter((target) => !allowed.includes(folderOf(target)) && !isData(target))
    .map((target) => `src/${file} may not import ${join("src", target)}: see docs/architecture.md`);
}

function findCycles(): string[] {
  const cycles: string[] = [];
  const finished = new Set<string>();
  function visit(file: string, road: string[]): void {
    if (road.includes(file)) cycles.push(`A cycle: ${[...road.slice(road.indexOf(file)), file].join(" → ")}`);
    if (road.includes(file) || finished.has(file)) return;
    for (const target of new Set(importsOf.get(file))) visit(target, [...road, file]);
    finished.add(file);
  }
  for (const file of importsOf.keys()) visit(file, []);
  return cycles;
}

const problems = [...[...importsOf].flatMap(breachesIn), ...findCycles()];
for (const problem of problems) console.error(problem);
process.exit(problems.length > 0 ? 1 : 0);
