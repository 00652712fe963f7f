// The loops that run cells in a sandbox. Each takes a token as its argument and cells on stdin, and ends a cell by
// writing NUL, the token and a line on both stdout and stderr. The line on stdout is a `CellReply`.
import type { CodeRequest } from "../../api/code.ts";
import { shellQuote } from "../../base/shell.ts";

const PYTHON = String.raw`
import sys
# The workspace may have a module with one of these names.
path, sys.path = sys.path, [folder for folder in sys.path if folder]
import ast, base64, inspect, io, json, linecache, os, traceback, types, warnings
sys.path = path

token = sys.argv.pop()
cells, out, err = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w"), os.fdopen(os.dup(2), "w")
os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
os.environ.setdefault("MPLBACKEND", "Agg")
warnings.filterwarnings("ignore", message=".*(non-interactive|non-GUI backend)")
# A module of the cells' own, so that pickle finds their classes and their names do not replace ours.
kernel, sys.modules["__main__"] = sys.modules["__main__"], types.ModuleType("__main__")
scope = sys.modules["__main__"].__dict__
loop = None

def evaluate(tree, name, mode):
    global loop
    code = compile(tree, name, mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    value = eval(code, scope)
    if not code.co_flags & inspect.CO_COROUTINE:
        return value
    import asyncio
    loop = loop or asyncio.new_event_loop()
    return loop.run_until_complete(value)

def run(cell, name):
    os.environ.update(cell.get("env", {}))
    os.chdir(cell.get("cwd", "."))
    linecache.cache[name] = (0, None, cell["source"].splitlines(True), name)
    tree = compile(cell["source"], name, "exec", ast.PyCF_ONLY_AST)
    last = tree.body.pop() if tree.body and isinstance(tree.body[-1], ast.Expr) else None
    evaluate(tree, name, "exec")
    return evaluate(ast.Expression(last.value), name, "eval") if last else None

def plots():
    pyplot = sys.modules.get("matplotlib.pyplot")
    for number in pyplot.get_fignums() if pyplot else []:
        figure, png = pyplot.figure(number), io.BytesIO()
        pyplot.close(figure)
        figure.savefig(png, format="png", bbox_inches="tight")
        yield {"type": "image", "mimeType": "image/png", "data": base64.b64encode(png.getvalue()).decode()}

for count, line in enumerate(cells, 1):
    reply = {"exitCode": 0, "results": []}
    try:
        value = run(json.loads(line), "<cell %d>" % count)
        if value is not None:
            reply["results"].append({"type": "text", "text": repr(value)})
        reply["results"].extend(plots())
    except SystemExit as stop:
        reply["exitCode"] = int(stop.code or 0) if isinstance(stop.code or 0, int) else 1
        if isinstance(stop.code, str):
            print(stop.code, file=sys.stderr)
    except BaseException as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_globals is globals():
            trace = trace.tb_next
        traceback.print_exception(type(error), error, trace)
        reply["exitCode"] = 1
    print("\0" + token, file=err, flush=True)
    print("\0" + token + json.dumps(reply), file=out, flush=True)
`;

const NODE = String.raw`(async () => {
  const [vm, { inspect }, { createRequire }] = ["vm", "util", "module"].map((name) => require(name));
  const token = process.argv.pop();
  const [out, err] = [process.stdout, process.stderr].map((stream) => stream.write.bind(stream));
  const report = (error) => err(inspect(error).replace(/\n +at .*(node:|\[eval\]).*/g, "") + "\n");
  process.on("uncaughtException", report);
  for await (const line of require("readline").createInterface({ input: process.stdin })) {
    const reply = { exitCode: 0, results: [] };
    try {
      const { source, cwd = ".", env } = JSON.parse(line);
      Object.assign(process.env, env);
      process.chdir(cwd);
      const filename = process.cwd() + "/cell.js";
      globalThis.require = createRequire(filename);
      const importModuleDynamically = vm.constants?.USE_MAIN_CONTEXT_DEFAULT_LOADER;
      const value = (await vm.runInThisContext(source, { filename, importModuleDynamically }))?.value;
      if (value !== undefined) reply.results.push({ type: "text", text: inspect(value) });
    } catch (error) {
      report(error);
      reply.exitCode = 1;
    }
    err("\0" + token + "\n");
    out("\0" + token + JSON.stringify(reply) + "\n");
  }
})()`;

// The inner loop takes a stray break or continue, and the spare descriptors survive a cell's own redirections.
const BASH = String.raw`
__token=$1; shift
exec 61<&0 62>&1 63>&2 </dev/null
while IFS= read -r -d '' __cell <&61; do
  for __once in 1; do eval "$__cell"; done
  printf '\0%s{"exitCode":%d,"results":[]}\n' "$__token" "$?" >&62
  printf '\0%s\n' "$__token" >&63
done
`;

export type Cell = Pick<CodeRequest, "source" | "cwd" | "env">;

export interface KernelProgram {
  argv: string[];
  encode(cell: Cell): string;
}

/** Node's readline also ends a line at these two, which JSON leaves bare. */
const asJsonLine = (cell: Cell): string =>
  `${JSON.stringify(cell).replaceAll("\u2028", "\\u2028").replaceAll("\u2029", "\\u2029")}\n`;

function asScript({ source, cwd, env = {} }: Cell): string {
  const exports = Object.entries(env).map(([name, value]) => `export ${name}=${shellQuote(value)}; `);
  return `${exports.join("")}${cwd ? `cd ${shellQuote(cwd)} && ` : ""}eval ${shellQuote(source)}\0`;
}

export const PROGRAMS = {
  python: { argv: ["python3", "-u", "-c", PYTHON], encode: asJsonLine },
  node: { argv: ["node", "--no-warnings", "-e", NODE], encode: asJsonLine },
  bash: { argv: ["bash", "-c", BASH, "bash"], encode: asScript },
} satisfies Record<string, KernelProgram>;
