import { expect, test } from "bun:test";
import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseDocumentedLine } from "./cli/command-line.ts";
import { ROOT } from "./support/world.ts";

const PAGES = ["README.md", ...new Bun.Glob("docs/*.md").scanSync(ROOT)];

test.each(PAGES)("%s has only command lines that parse and links that lead somewhere", async (page) => {
  const text = readFileSync(join(ROOT, page), "utf8").replaceAll("\\\n", " ");
  const scripts = [...text.matchAll(/^```sh\n([\s\S]*?)^```/gm)].map(([, script]) => script).join("");
  for (const line of scripts.match(/^tangle .*/gm) ?? []) await parseDocumentedLine(line);
  const links = [...text.matchAll(/\]\((?!https?:)([^)#]+)/g)].map(([, path]) => path);
  expect(links.filter((path) => !existsSync(join(ROOT, dirname(page), path)))).toEqual([]);
});
