// What the default image gains for a project's lockfiles.
import { npmArguments } from "../../base/names.ts";
import { nameOf } from "../../workspace/tree/paths.ts";
import { isTestFile } from "../../workspace/tree/test-files.ts";

interface Toolchain {
  /** The names of the files that call for it. */
  files: RegExp;
  debian?: string;
  npm?: string;
  pypi?: string;
}

/** Native modules, wheels, crates and gems are compiled as they install. */
const COMPILER = "g++ make pkg-config";

export const TOOLCHAINS = {
  compiler: { files: /^(package\.json|CMakeLists\.txt|Cargo\.toml|go\.mod|Gemfile)$/, debian: COMPILER },
  pnpm: { files: /^pnpm-(lock|workspace)\.yaml$/, npm: "pnpm@11.29.1" },
  Yarn: { files: /^\.yarnrc\.yml$/, npm: "@yarnpkg/cli-dist@4.19.0" },
  Bun: { files: /^bun\.lockb?$/, npm: "bun@1.5.0" },
  Python: { files: /^(pyproject\.toml|requirements.*\.txt|setup\.py)$/, debian: `${COMPILER} python3-dev` },
  uv: { files: /^uv\.lock$/, pypi: "uv==0.14.0" },
  Poetry: { files: /^poetry\.lock$/, pypi: "poetry==2.2.1" },
  Cargo: { files: /^Cargo\.toml$/, debian: "cargo libssl-dev" },
  Go: { files: /^go\.mod$/, debian: "golang-go" },
  Maven: { files: /^pom\.xml$/, debian: "default-jdk-headless maven" },
  Java: { files: /^build\.gradle(\.kts)?$/, debian: "default-jdk-headless" },
  CMake: { files: /^CMakeLists\.txt$/, debian: "cmake" },
  Ruby: { files: /^Gemfile$/, debian: "ruby-dev bundler" },
  Composer: { files: /^composer\.lock$/, debian: "composer php-mbstring php-xml" },
} satisfies Record<string, Toolchain>;

export type ToolchainName = keyof typeof TOOLCHAINS;

export function toolchainsFor(manifests: string[]): ToolchainName[] {
  const names = [...new Set(manifests.filter((path) => !isTestFile(path)).map(nameOf))];
  const all = Object.keys(TOOLCHAINS) as ToolchainName[];
  return all.filter((toolchain) => names.some((name) => TOOLCHAINS[toolchain].files.test(name)));
}

/** The arguments of `toolchains.Dockerfile`. */
export function packagesOf(names: ToolchainName[]): Record<"DEBIAN" | "NPM" | "PYPI", string> {
  const from = (source: Exclude<keyof Toolchain, "files">): string[] => [
    ...new Set(names.flatMap((name) => (TOOLCHAINS[name] as Toolchain)[source]?.split(" ") ?? [])),
  ];
  const npm = from("npm");
  return { DEBIAN: from("debian").join(" "), NPM: npm[0] ? npmArguments(npm) : "", PYPI: from("pypi").join(" ") };
}
