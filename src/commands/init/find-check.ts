// The command that runs a project's tests, by its files.
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { tryRead } from "../../base/try-read.ts";

/** `top` is the repository, where a package's lockfile may be. */
export function findCheck(folder: string, top = folder): string | undefined {
  const has = (name: string): boolean => existsSync(join(folder, name));
  const isLockedBy = (...names: string[]): boolean => names.some((name) => has(name) || existsSync(join(top, name)));
  const text = (name: string): string => tryRead(() => readFileSync(join(folder, name), "utf8")) ?? "";

  function javascript(): string | undefined {
    const manifest = text("package.json");
    if (!/"test"\s*:\s*"(?!echo \\"Error: no test)/.test(manifest)) {
      if (has("pnpm-workspace.yaml")) return "pnpm -r test";
      return manifest.includes('"workspaces"') && has("package-lock.json")
        ? "npm test --workspaces --if-present"
        : undefined;
    }
    if (isLockedBy("pnpm-lock.yaml")) return "pnpm test";
    if (isLockedBy("bun.lock", "bun.lockb")) return "bun run test";
    return isLockedBy("yarn.lock") ? "yarn test" : "npm test";
  }

  function python(): string | undefined {
    const names = [folder, join(folder, "tests"), join(folder, "test")].flatMap(
      (one) => tryRead(() => readdirSync(one)) ?? [],
    );
    if (!has("pyproject.toml") && !names.some((name) => /^(test_.*|.*_test|conftest)\.py$/.test(name)))
      return undefined;
    if (isLockedBy("uv.lock")) return "uv run pytest";
    if (isLockedBy("poetry.lock")) return "poetry run pytest";
    const environment =
      [".venv", "venv", "env"].find((name) => has(`${name}/pyvenv.cfg`)) ?? (has("requirements.txt") && ".venv");
    return `${environment ? `${environment}/bin/python` : "python3"} -m pytest`;
  }

  const makeTarget = /^(test|check) *:/m.exec(text("Makefile"))?.[1];
  return [
    javascript(),
    has("Cargo.toml") && "cargo test",
    has("go.mod") && "go test ./...",
    has("pom.xml") && "mvn -B test",
    has("gradlew") && "./gradlew test",
    python(),
    has("CMakeLists.txt") && "cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure",
    makeTarget && `make ${makeTarget}`,
  ].find((command): command is string => Boolean(command));
}
