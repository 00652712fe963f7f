// Finds the ignored files that a person would miss, by telling what a build or a tool made from what somebody wrote.
// In doubt, somebody wrote it.
import { readSync } from "node:fs";
import { extname } from "node:path";
import { MAX_LEFT_OUT } from "../../channel/protocol.ts";
import { toolOutputRoot, VENV_MARKER } from "../../workspace/git/tool-output.ts";
import { ancestorsOf, childOf, nameOf, parentOf } from "../../workspace/tree/paths.ts";
import { namesIn, openAt, pacer, statAt, walkTree } from "../../workspace/tree/walk.ts";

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
  *.exe *.pdb *.class *.jar *.war *.pyo *.whl *.gem *.rlib *.beam *.hi *.gcda *.gcno *.profraw *.dSYM
  *.LICENSE.txt 3rdpartylicenses.txt`);

/** Names that mean output at the top of a package, and may be source elsewhere, as `src/build` is. */
const OUTPUT_FOLDER = anyOf("dist build _build out target obj coverage _site vendor deps log logs");
/** Output folders in which people make subfolders too, and the subfolders that tools make there. */
const MIXED_FOLDER = anyOf("dist build out");
const TOOL_SUBFOLDER = anyOf(`
  generated* intermediates classes kotlin tmp outputs reports resources _next _app _sources _internal _deps`);
const OUTPUT_SUBFOLDER = /(^|\/)(bin\/(Debug|Release)|(tmp|var|bootstrap|storage\/framework)\/cache|docs?\/_build)$/;
const AGENT_HOUSEKEEPING = /(^|\/)\.opencode\/(\.gitignore|package\.json)$/;
const MANIFEST = anyOf(`
  package.json deno.json Cargo.toml go.mod pyproject.toml setup.py pom.xml build.gradle* build.sbt Makefile
  CMakeLists.txt meson.build Gemfile composer.json mix.exs pubspec.yaml *.csproj *.fsproj`);
const FOLDER_MARKERS = ["CACHEDIR.TAG", "CMakeCache.txt", VENV_MARKER];
/** Scripts, notes, tables and source, which builds seldom make except by copying. */
const WRITTEN_BY_HAND = anyOf(`
  *.sh *.bash *.ps1 *.md *.txt *.rst *.org *.tex *.sql *.ipynb *.csv *.tsv *.patch *.diff *.py *.rb *.go *.rs *.ts
  *.tsx *.jsx *.java *.kt *.R Dockerfile Makefile`);

const COMPILED = /\.(d\.[cm]?ts|[cm]?js|css)$/;
const SOURCE_ENDINGS = ["ts", "tsx", "mts", "cts", "jsx", "coffee", "scss", "sass", "less"];

const SNIFFED_BYTES = 1024;
/** ELF, 64-bit Mach-O, WebAssembly and `ar`. */
const PROGRAM_STARTS = ["\x7fELF", "\xcf\xfa\xed\xfe", "\0asm", "!<arch>\n"];
const GENERATED_COMMENT =
  /^\W+(@generated\b|.*\bgenerated\b.*\bdo not (edit|modify)\b|(auto-?)generated (by|file)\b)/im;
const SOURCE_MAP_COMMENT = /^\/[/*]# sourceMappingURL=/m;

export const hasToolName = (path: string): boolean =>
  TOOL_NAME.test(nameOf(path)) || OUTPUT_SUBFOLDER.test(path) || AGENT_HOUSEKEEPING.test(path);
export const hasOutputName = (path: string): boolean => OUTPUT_FOLDER.test(nameOf(path));
const looksHandWritten = (name: string): boolean => WRITTEN_BY_HAND.test(name) && !name.endsWith(".d.ts");
const isMarkedAsOutput = (names: string[]): boolean => FOLDER_MARKERS.some((marker) => names.includes(marker));

/** Reads the two ends of the file, for a compiler's or a generator's own mark. */
function saysItIsGenerated(root: string, path: string, size: number): boolean {
  using file = openAt(root, path);
  const buffer = Buffer.alloc(SNIFFED_BYTES);
  const readAt = (at: number): string => buffer.toString("latin1", 0, readSync(file.fd, buffer, { position: at }));
  const start = readAt(0);
  if (PROGRAM_STARTS.some((magic) => start.startsWith(magic)) || GENERATED_COMMENT.test(start)) return true;
  return COMPILED.test(path) && SOURCE_MAP_COMMENT.test(readAt(Math.max(0, size - SNIFFED_BYTES)));
}

/** A site's export puts `a.txt` beside each `a.html`. */
const isPageData = (root: string, path: string): boolean =>
  path.endsWith(".txt") && statAt(root, path.replace(/txt$/, "html")) !== undefined;

/** What the project's own files say about those that are ignored. */
class ProjectLayout {
  private readonly files: Set<string>;
  private readonly packages: Set<string>;
  /** For a folder that is named like output, the endings of the files that the project keeps in it. */
  private readonly typesInOutput = new Map<string, Set<string>>();
  private byName?: Map<string, string[]>;

  constructor(files: readonly string[]) {
    this.files = new Set(files);
    this.packages = new Set(["", ...files.filter((path) => MANIFEST.test(nameOf(path))).map(parentOf)]);
    for (const path of files.filter((one) => hasOutputName(parentOf(one)) && !nameOf(one).startsWith("."))) {
      const types = this.typesInOutput.get(parentOf(path)) ?? new Set();
      this.typesInOutput.set(parentOf(path), types.add(extname(path)));
    }
  }

  /** Whether `path` is in a package's output folder, with no sign that a person wrote it. */
  isOutput(root: string, path: string): boolean {
    const output = ancestorsOf(path).find((at) => hasOutputName(at) && this.packages.has(parentOf(at)));
    if (output === undefined) return false;
    const name = nameOf(path);
    const isKeptType = parentOf(path) === output && this.typesInOutput.get(output)?.has(extname(name));
    if (isKeptType || looksHandWritten(name)) return this.isCopy(root, path, output) || isPageData(root, path);
    const mayHoldWork = MIXED_FOLDER.test(nameOf(output)) && !extname(name) && !TOOL_SUBFOLDER.test(name);
    return !mayHoldWork || !statAt(root, path)?.isDirectory();
  }

  /** The project has a file of that name in the same place, in a folder of the same name, or of the same size. */
  private isCopy(root: string, path: string, output: string): boolean {
    this.byName ??= Map.groupBy(this.files, nameOf);
    const namesakes = this.byName.get(nameOf(path)) ?? [];
    const mirrored = childOf(parentOf(output), path.slice(output.length + 1));
    if (namesakes.some((one) => one === mirrored || nameOf(parentOf(one)) === nameOf(parentOf(path)))) return true;
    const size = statAt(root, path)?.size;
    return namesakes.some((one) => statAt(root, one)?.size === size);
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

interface Hidden {
  /** Files, or a folder in place of its files when they are many. */
  ignored: string[];
  /** Ignored folders with a `.git` of their own, which are not looked into. */
  repositories: string[];
}

const MAX_NAMED_IN_FOLDER = 20;
/** How many files are opened in one search. What is left after that is named unseen. */
const MAX_EXAMINED = 10_000;

const GIT_OWN_FOLDER = /^\.git\/(objects|refs|logs|hooks|modules|worktrees|lfs|annex|rr-cache|rebase-\w+|filter-repo)$/;

/** Notes and scripts that were put in `.git`, from where git cannot add them. */
export async function findFilesInGitFolder(root: string): Promise<string[]> {
  const entries = await Array.fromAsync(walkTree(root, { paths: [".git"], skip: (path) => GIT_OWN_FOLDER.test(path) }));
  return entries.filter(({ path, stats }) => stats.isFile() && looksHandWritten(nameOf(path))).map(({ path }) => path);
}

/** Looks at the outermost ignored paths, `tops`. The project's own files are listed only if one of those needs them. */
export async function findHiddenFiles(
  root: string,
  tops: readonly string[],
  listFiles: () => Promise<readonly string[]>,
  skip: (path: string) => boolean,
): Promise<Hidden> {
  const pace = pacer();
  const repositories: string[] = [];
  const isToolsOwn = (path: string): boolean =>
    hasToolName(path) || Boolean(toolOutputRoot(nameOf(path))) || skip(path);
  const doubtful = tops.filter((path) => !isToolsOwn(path));
  const layout = new ProjectLayout(doubtful.length > 0 ? await listFiles() : []);
  let examined = 0;

  /** The paths to look at next, or "work". `top` is the outermost ignored path that holds `path`. */
  function examine(path: string, top: string): string[] | "work" {
    if (isToolsOwn(path) || layout.isOutput(root, path) || layout.isCompiled(path, top)) return [];
    const stats = statAt(root, path);
    if (stats?.isFile()) return ++examined <= MAX_EXAMINED && saysItIsGenerated(root, path, stats.size) ? [] : "work";
    const names = stats?.isDirectory() ? namesIn(root, path) : [];
    if (isMarkedAsOutput(names)) return [];
    if (names.includes(".git")) {
      repositories.push(path);
      return [];
    }
    return names.map((name) => childOf(path, name));
  }

  async function workUnder(top: string): Promise<string[]> {
    const found: string[] = [];
    const pending = [top];
    for (const path of pending) {
      await pace();
      let next: string[] | "work" = "work";
      try {
        next = examine(path, top);
      } catch {
        // What the agent locked cannot be ruled out.
      }
      if (next !== "work") for (const child of next) pending.push(child);
      else if (found.push(path) > MAX_NAMED_IN_FOLDER) return [top];
    }
    return found;
  }

  const ignored: string[] = [];
  for (const top of doubtful) {
    if (ignored.length >= MAX_LEFT_OUT) break;
    ignored.push(...(await workUnder(top)));
  }
  return { ignored, repositories };
}
