// A small project for each package manager. It adds `one` to 0 where it should add it to 2, and its check shows that.
import { join } from "node:path";
import { PROJECTS } from "../checks/projects.ts";
import { ROOT } from "../support/world.ts";

interface Ecosystem {
  files: Record<string, string>;
  /** Programs that the user has, besides the system's: a path to link to, or a script. */
  tools?: Record<string, string>;
  /** What the user runs in their own shell. */
  install?: string;
  check: string;
  /** The file with the `0`. */
  source: string;
  /** Adds the package `two`, which `two` then refers to. */
  add: string;
  two: string;
}

const installed = (path: string) => join(ROOT, "test/toolchain/node_modules", path);
const python = (name: string) => join(ROOT, ".cache/python/bin", name);
const json = JSON.stringify;

const app = (folder = "") => ({
  [`${folder}package.json`]: json({
    name: "app",
    version: "1.0.0",
    scripts: { test: "node check.js" },
    dependencies: { one: "^1.0.0", ...(folder && { lib: "1.0.0" }) },
  }),
  [`${folder}m.js`]: `module.exports = require("${folder ? "lib" : "one"}") + 0;\n`,
  [`${folder}check.js`]: 'require("assert").equal(require("./m.js"), 3);\n',
});
const javascript = (install: string, check: string, add: string, more = {}): Ecosystem => ({
  files: { ".gitignore": "node_modules\n.yarn\n.pnp.*\n", ...app() },
  ...{ install, check, add, source: "m.js", two: 'require("two")' },
  ...more,
});
const monorepo = (top: Record<string, string>) => ({
  source: "packages/app/m.js",
  files: {
    ".gitignore": "node_modules\n",
    "packages/lib/package.json": json({ name: "lib", version: "1.0.0", dependencies: { one: "^1.0.0" } }),
    "packages/lib/index.js": 'module.exports = require("one");\n',
    ...app("packages/app/"),
    ...top,
  },
});

const PYPROJECT = '[project]\nname = "app"\nversion = "1"\nrequires-python = ">=3.9"\ndependencies = ["one"]\n';
const inPython = (files: Record<string, string>) => ({
  source: "m.py",
  two: '__import__("two").value',
  files: {
    ".gitignore": ".venv\n",
    "m.py": "import one\nvalue = one.value + 0\n",
    "check.py": "import m\nassert m.value == 3\n",
    ...files,
  },
});

const mavenDependency = (name: string) =>
  `<dependency><groupId>company</groupId><artifactId>${name}</artifactId><version>1</version></dependency>`;
const fetchContent = (url: string, name: string) =>
  `FetchContent_Declare(${name} URL ${url}/npm/files/${name}.tar.gz)\nFetchContent_MakeAvailable(${name})\ninclude_directories(\${${name}_SOURCE_DIR})\n`;

export const ecosystems = (url: string): Record<string, Ecosystem> => ({
  npm: javascript("npm install --no-audit", "npm test", "npm install two"),
  pnpm: javascript("pnpm install", "pnpm test", "pnpm add two"),
  "Yarn 1": javascript("yarn install", "yarn test", "yarn add two", { tools: { yarn: installed("yarn/bin/yarn.js") } }),
  "Yarn 4": javascript("yarn install", "yarn test", "yarn add two", {
    tools: { yarn: installed("@yarnpkg/cli-dist/bin/yarn.js") },
  }),
  Bun: javascript("bun install", "bun run test", "bun add two"),
  "an npm monorepo": javascript(
    "npm install --no-audit",
    "npm test -w app",
    "npm install two -w app",
    monorepo({ "package.json": json({ workspaces: ["packages/*"] }) }),
  ),
  "a pnpm monorepo": javascript(
    "pnpm install",
    "pnpm -r test",
    "pnpm --filter app add two",
    monorepo({ "package.json": "{}", "pnpm-workspace.yaml": "packages: [packages/*]\nlinkWorkspacePackages: true\n" }),
  ),
  uv: {
    ...inPython({ "pyproject.toml": PYPROJECT }),
    tools: { uv: python("uv") },
    install: "uv sync",
    check: "uv run check.py",
    add: "uv add two",
  },
  pip: {
    ...inPython({ "requirements.txt": "one\n" }),
    install: "python3 -m venv .venv; .venv/bin/pip install -r requirements.txt",
    check: ".venv/bin/python check.py",
    add: ".venv/bin/pip install two && echo two >> requirements.txt",
  },
  Poetry: {
    ...inPython({
      "pyproject.toml": `${PYPROJECT}[tool.poetry]\npackage-mode = false\n[[tool.poetry.source]]\nname = "company"\nurl = "${url}/pypi/simple"\n`,
    }),
    tools: { poetry: python("poetry") },
    install: "POETRY_VIRTUALENVS_IN_PROJECT=true poetry install",
    check: "poetry run python check.py",
    add: "poetry add two",
  },
  Cargo: {
    // Debian's is from before sparse registries and their tokens were stable, so it cannot install outside.
    tools: { cargo: '#!/bin/sh\nRUSTC_BOOTSTRAP=1 CARGO_UNSTABLE_SPARSE_REGISTRY=true exec /usr/bin/cargo "$@"\n' },
    files: {
      ".gitignore": "target\nCargo.lock\n",
      "Cargo.toml":
        '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n[lib]\ndoctest = false\n[dependencies]\none = { version = "1", registry = "company" }\n',
      "src/lib.rs": "pub const VALUE: i32 = one::VALUE + 0;\n#[test] fn adds() { assert_eq!(VALUE, 3); }\n",
    },
    ...{
      check: "cargo test",
      source: "src/lib.rs",
      add: `echo 'two = { version = "1", registry = "company" }' >> Cargo.toml; cargo fetch`,
      two: "two::VALUE",
    },
  },
  Go: {
    files: {
      "go.mod": "module m\n\ngo 1.19\n",
      "m.go": 'package m\n\nimport "example.test/one"\n\nconst Value = one.Value + 0\n',
      "m_test.go": 'package m\n\nimport "testing"\n\nfunc TestAdds(t *testing.T) { if Value != 3 { t.Fail() } }\n',
    },
    ...{ install: "go mod tidy", check: "go test -vet=off ./...", source: "m.go", two: "two.Value" },
    add: `go get example.test/two && sed -i '3a import "example.test/two"' m.go`,
  },
  Maven: {
    files: {
      ".gitignore": "target\n",
      ".mvn/jvm.config": "-XX:TieredStopAtLevel=1\n",
      "pom.xml": PROJECTS.Maven.files["pom.xml"].replace("</dependencies>", `${mavenDependency("one")}$&`),
      "src/main/java/M.java": "class M { static int value = One.value + 0; }\n",
      "src/test/java/MTest.java":
        "public class MTest { @org.junit.Test public void adds() { org.junit.Assert.assertEquals(3, M.value); } }\n",
    },
    ...{ check: "mvn -B -q test", source: "src/main/java/M.java", two: "Two.value" },
    add: `sed -i 's|</dependencies>|${mavenDependency("two")}&|' pom.xml`,
  },
  CMake: {
    files: {
      ".gitignore": "build\n",
      "CMakeLists.txt":
        "cmake_minimum_required(VERSION 3.24)\nproject(m C)\nenable_testing()\ninclude(FetchContent)\ninclude(packages.cmake)\nadd_executable(m m.c)\nadd_test(NAME adds COMMAND m)\n",
      "packages.cmake": fetchContent(url, "one"),
      "m.c": "#include <one.h>\nint main(void) { return ONE + 0 != 3; }\n",
    },
    ...{ check: "cmake -S . -B build && make -s -C build all test", source: "m.c", two: "TWO" },
    add: `echo '${fetchContent(url, "two")}' >> packages.cmake; sed -i '1a #include <two.h>' m.c`,
  },
});
