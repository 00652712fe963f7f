// Telling what a build or a tool made from what somebody wrote. In doubt, somebody wrote it.
import { closeSync, openSync, readSync } from "node:fs";
import { extname } from "node:path";
import { VENV_MARKER } from "../../contract/git/tool-output.ts";
import { childOf, nameOf, onDisk, parentOf } from "../../contract/tree/paths.ts";

const anyOf = (names: string): RegExp =>
  new RegExp(`^(${names.trim().split(/\s+/).join("|").replaceAll(".", "\\.").replaceAll("*", ".*")})$`, "s");

/** Files and folders with names that only tools use. */
const TOOL_NAME = anyOf(`
  .next .nuxt .output .svelte-kit .astro .angular .docusaurus .expo .vite .turbo .nx .vercel .wrangler .serverless
  .cache .*-cache .*_cache .*cache .terraform .dart_tool .stack-work .build .bundle .eggs .deps .libs .yardoc
  .ipynb_checkpoints zig-out dist-newstyle cmake-build-* CMakeFiles DerivedData Pods htmlcov storybook-static
  playwright-report test-results lcov.info lcov-report coverage.xml coverage.out coverage-final.json .coverage.*
  junit.xml next-env.d.ts nohup.out Thumbs.db *.lock *-lock.json *-lock.yaml *.tsbuildinfo *.js.map *.css.map
  *.ts.map *.mjs.map *.cjs.map *.min.js *.min.css *.log *.log.[0-9]* *.pid *.swp *.o *.a *.so *.lo *.la *.dylib *.dll
  *.exe *.pdb *.class *.jar *.war *.pyo *.whl *.gem *.rlib *.beam *.hi *.gcda *.gcno *.profraw *.dSYM`);

/** Names that mean output at the top of a package, and may be source elsewhere, as `src/build` is. */
const OUTPUT_FOLDER = anyOf("dist build _build out target obj coverage _site vendor deps log logs");
const OUTPUT_SUBFOLDER = /(^|\/)(bin\/(Debug|Release)|(tmp|var|bootstrap|storage\/framework)\/cache|docs?\/_build)$/;
const MANIFEST = anyOf(`
  package.json deno.json Cargo.toml go.mod pyproject.toml setup.py pom.xml build.gradle* build.sbt Makefile
  CMakeLists.txt meson.build Gemfile composer.json mix.exs pubspec.yaml *.csproj *.fsproj`);
const FOLDER_MARKERS = ["CACHEDIR.TAG", "CMakeCache.txt", VENV_MARKER];
/** Scripts, notes and source, which builds seldom put at the top of their output. */
const WRITTEN_BY_HAND = /(?<!\.d)\.(sh|md|py|rb|go|rs|ts|tsx|java|kt)$|^Dockerfile$/;

const COMPILED = /\.(d\.[cm]?ts|[cm]?js|css)$/;
const SOURCE_ENDINGS = ["ts", "tsx", "mts", "cts", "jsx", "coffee", "scss", "sass", "less"];

const SNIFFED_BYTES = 1024;
/** ELF, 64-bit Mach-O, WebAssembly and `ar`. */
const PROGRAM_STARTS = ["\x7fELF", "\xcf\xfa\xed\xfe", "\0asm", "!<arch>\n"];
const GENERATED_COMMENT =
  /^\W+(@generated\b|.*\bgenerated\b.*\bdo not (edit|modify)\b|(auto-?)generated (by|file)\b)/im;
const SOURCE_MAP_COMMENT = /^\/[/*]# sourceMappingURL=/m;

export const hasToolName = (path: string): boolean => TOOL_NAME.test(nameOf(path)) || OUTPUT_SUBFOLDER.test(path);
export const hasOutputName = (path: string): boolean => OUTPUT_FOLDER.test(nameOf(path));
export const isMarkedAsOutput = (names: string[]): boolean => FOLDER_MARKERS.some((marker) => names.includes(marker));

/** Reads the two ends of the file, for a compiler's or a generator's own mark. */
export function saysItIsGenerated(root: string, path: string, size: number): boolean {
  const file = openSync(onDisk(root, path), "r");
  const buffer = Buffer.alloc(SNIFFED_BYTES);
  const readAt = (at: number): string => buffer.toString("latin1", 0, readSync(file, buffer, 0, SNIFFED_BYTES, at));
  try {
    const start = readAt(0);
    if (PROGRAM_STARTS.some((magic) => start.startsWith(magic)) || GENERATED_COMMENT.test(start)) return true;
    return COMPILED.test(path) && SOURCE_MAP_COMMENT.test(readAt(Math.max(0, size - SNIFFED_BYTES)));
  } finally {
    closeSync(file);
  }
}

/** What the project's own files say about those that are ignored. */
export class ProjectLayout {
  private readonly files: Set<string>;
  private readonly packages: Set<string>;
  /** For a folder that is named like output, the endings of the files that the project keeps in it. */
  private readonly typesInOutput = new Map<string, Set<string>>();

  constructor(files: readonly string[]) {
    this.files = new Set(files);
    this.packages = new Set(["", ...files.filter((path) => MANIFEST.test(nameOf(path))).map(parentOf)]);
    for (const path of files.filter((one) => hasOutputName(parentOf(one)) && !nameOf(one).startsWith("."))) {
      const types = this.typesInOutput.get(parentOf(path)) ?? new Set();
      this.typesInOutput.set(parentOf(path), types.add(extname(path)));
    }
  }

  /** Those of the names in `folder` that are not output: all, unless it is where a package builds. */
  withoutOutput(folder: string, names: string[]): string[] {
    if (!hasOutputName(folder) || !this.packages.has(parentOf(folder))) return names;
    const isCopy = (name: string): boolean => this.files.has(childOf(parentOf(folder), name));
    const keptTypes = this.typesInOutput.get(folder);
    return names.filter((name) => (WRITTEN_BY_HAND.test(name) || keptTypes?.has(extname(name))) && !isCopy(name));
  }

  /** `a.js` beside `a.ts` or, in the ignored folder `top`, `lib/a.js` for `src/a.ts` and `lib/src/a.js` for the same. */
  isCompiled(path: string, top: string): boolean {
    if (!COMPILED.test(path)) return false;
    const stem = path.replace(COMPILED, "");
    const inner = stem.slice(top.length + 1);
    const mirrored = path === top ? [] : [`src/${inner}`, ...(inner.includes("/") ? [inner] : [])];
    const stems = [stem, ...mirrored.map((one) => childOf(parentOf(top), one))];
    return stems.some((one) => SOURCE_ENDINGS.some((ending) => this.files.has(`${one}.${ending}`)));
  }
}
