// Holds `src/` to the table in docs/architecture.md. Biome matches an import's text, which cannot tell `graph/` from
// `contract/graph/`.
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { ROOT } from "./paths.mjs";

/** What a folder or file may import besides its own folder and `contract/`. Every entry that it is under counts. */
const MAY_IMPORT: Record<string, string[]> = {
  "main.ts": ["cli", "client", "commands", "engine", "guest"],
  "commands/": ["cli", "client", "fleet", "graph", "mcp", "supervisor", "web"],
  "commands/engine/restore.ts": ["engine"],
  "commands/serve.ts": ["engine"],
  "commands/serve/": ["engine"],
  "fleet/": ["client"],
  "graph/": ["client", "supervisor"],
  "mcp/": ["client"],
  "supervisor/": ["client"],
  "engine/": ["harnesses", "web"],
  "engine/graphs/hosting.ts": ["graph"],
};

const SOURCE = join(ROOT, "src");
const RELATIVE_IMPORT = /\b(?:from |import[ (]\s*|require\()"(\.[^"]+)"/g;
const folderOf = (path: string): string | undefined => path.split("/")[0];

function breachesIn(file: string): string[] {
  const granted = Object.entries(MAY_IMPORT).flatMap(([place, folders]) => (file.startsWith(place) ? folders : []));
  const allowed = [folderOf(file), "contract", ...granted];
  // Outside `src/` only data is in reach, such as package.json and the docs that the binary embeds.
  const isData = (target: string): boolean => target.startsWith("../") && /\.(json|md)$/.test(target);
  return [...readFileSync(join(SOURCE, file), "utf8").matchAll(RELATIVE_IMPORT)]
    .map(([, specifier = ""]) => join(dirname(file), specifier))
    .filter((target) => !allowed.includes(folderOf(target)) && !isData(target))
    .map((target) => `src/${file} may not import ${join("src", target)}: see docs/architecture.md`);
}

const breaches = [...new Bun.Glob("**/*.{ts,js}").scanSync(SOURCE)].flatMap(breachesIn);
for (const breach of breaches) console.error(breach);
process.exit(breaches.length > 0 ? 1 : 0);
