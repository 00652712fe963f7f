// A small project with a dependency, a bug and a test that shows it. It installs without a registry.
import { relative } from "node:path";
import type { World } from "./world.ts";

const DEPENDENCY = {
  "package.json": JSON.stringify({ name: "tidy", version: "1.0.0" }),
  "index.js": "module.exports = (number) => Math.round(number);\n",
};

export const BROKEN_PROJECT: Record<string, string> = {
  ".gitignore": "node_modules\n",
  "package.json": JSON.stringify({ scripts: { test: "node test/sum.test.js" }, dependencies: { tidy: "file:tidy" } }),
  "tidy/package.json": DEPENDENCY["package.json"],
  "tidy/index.js": DEPENDENCY["index.js"],
  "sum.js": 'module.exports = (a, b) => require("tidy")(a - b);\n',
  "test/sum.test.js": 'require("node:assert").equal(require("../sum.js")(2, 3), 5);\n',
};

export const FIX = "sed -i 's/a - b/a + b/' sum.js";

export const installDependency = (world: World, repo: string) =>
  world.write(`${relative(world.home, repo)}/node_modules/tidy`, DEPENDENCY);
