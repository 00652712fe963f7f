// One user on one machine: a scratch home, their own engine, a scripted model and the compiled binary.
import { chmodSync, chownSync, existsSync, mkdirSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { removeTree } from "../../src/workspace/tree/remove.ts";
import { startScriptedModel } from "./scripted-model.ts";

export const ROOT = join(import.meta.dir, "../..");
export const BINARY = join(ROOT, "dist/tangle");
export const REAL_KEY = "dummy-real-key-5f1c9e2b";
export const IS_ROOT = process.getuid?.() === 0;
const ORDINARY_UID = 4242;

export interface RunOptions {
  cwd?: string;
  env?: Record<string, string | undefined>;
  stdin?: string | Uint8Array;
}

export interface WorldOptions {
  env?: Record<string, string | undefined>;
  /** Under root, act as an ordinary user. Anybody else already is one. */
  ordinary?: boolean;
  /** A build to run in place of `dist/tangle`. */
  build?: string;
  /** Added to every `sandbox create` that does not set the first of them itself. */
  createFlags?: string[];
}

export function writeFiles(folder: string, files: Record<string, string>) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content, { mode: content.startsWith("#!") ? 0o755 : 0o644 });
  }
}

/** Polls until `probe` gives something truthy. The limit only keeps a broken test from hanging. */
export async function until<T>(probe: () => T | Promise<T>, what = String(probe)): Promise<NonNullable<T>> {
  for (const giveUpAt = Date.now() + 60_000; Date.now() < giveUpAt; await Bun.sleep(25)) {
    const value = await probe();
    if (value) return value;
  }
  throw new Error(`Gave up waiting for ${what}`);
}

/** The ids of live processes whose command line holds `marker`. */
export function processesWith(marker: string): number[] {
  const read = (path: string) => {
    try {
      return readFileSync(path, "utf8").replaceAll("\0", " ");
    } catch {
      return "";
    }
  };
  const all = [...new Bun.Glob("[0-9]*").scanSync({ cwd: "/proc", onlyFiles: false })];
  return all.filter((pid) => read(`/proc/${pid}/cmdline`).includes(marker)).map(Number);
}

/** A `sleep` argument that no other process has, to find it by. */
export const uniqueSeconds = () => `600.${Math.floor(Math.random() * 1e9)}`;

export function createWorld({
  env: extraEnv = {},
  ordinary = false,
  build = BINARY,
  createFlags = [],
}: WorldOptions = {}) {
  const folder = mkdtempSync(join(tmpdir(), "tangle-world-"));
  const home = join(folder, "home");
  const dropsRoot = ordinary && IS_ROOT;
  const asUser = dropsRoot ? ["setpriv", `--reuid=${ORDINARY_UID}`, `--regid=${ORDINARY_UID}`, "--clear-groups"] : [];
  // An ordinary user may not be able to enter the checkout.
  const binary = dropsRoot ? join(folder, "tangle") : build;
  chmodSync(folder, 0o755);
  mkdirSync(home, { mode: 0o700 });
  if (dropsRoot) {
    chownSync(home, ORDINARY_UID, ORDINARY_UID);
    if (!Bun.spawnSync(["ln", build, binary]).success) Bun.spawnSync(["cp", build, binary]);
  }
  const model = startScriptedModel({ key: REAL_KEY });
  const env: Record<string, string | undefined> = {
    HOME: home,
    PATH: `${home}/bin:${process.env.PATH}`,
    // So that nothing ever looks for this machine's own daemon.
    DOCKER_HOST: `unix://${folder}/no-daemon.sock`,
    KUBECONFIG: `${folder}/no-cluster`,
    // Nor for its keychain.
    TANGLE_SECRET_STORE: "file",
    // Nor for its package index.
    PIP_CONFIG_FILE: "/dev/null",
    TANGLE_CHECK_REPLIES: "1",
    ANTHROPIC_API_KEY: REAL_KEY,
    ANTHROPIC_BASE_URL: model.url,
    OPENAI_API_KEY: REAL_KEY,
    OPENAI_BASE_URL: `${model.url}/v1`,
    GOOGLE_GEMINI_BASE_URL: model.url,
    ...extraEnv,
  };

  function spawn(argv: string[], { cwd = home, env: own, stdin }: RunOptions = {}) {
    const input = stdin === undefined ? "ignore" : Buffer.from(stdin);
    const child = Bun.spawn([...asUser, ...argv], { cwd, env: { ...env, ...own }, stdio: [input, "pipe", "pipe"] });
    const seen = { stdout: [] as Uint8Array[], stderr: [] as Uint8Array[] };
    const collect = async (name: "stdout" | "stderr") => {
      for await (const bytes of child[name]) seen[name].push(bytes);
    };
    const output = (name: "stdout" | "stderr") => Buffer.concat(seen[name]).toString();
    const finished = Promise.all([child.exited, collect("stdout"), collect("stderr")]).then(([exitCode]) => ({
      exitCode,
      stdout: output("stdout"),
      stderr: output("stderr"),
      bytes: Buffer.concat(seen.stdout),
      get json() {
        return JSON.parse(this.stdout);
      },
    }));
    return { child, output, finished };
  }

  function start(args: string[], options?: RunOptions) {
    const creates = args[0] === "sandbox" && args[1] === "create" && !args.includes(createFlags[0]);
    return spawn([binary, ...args, ...(creates ? createFlags : [])], options);
  }
  const tangle = (args: string[], options?: RunOptions) => start(args, options).finished;

  async function succeed(running: ReturnType<typeof spawn>) {
    const result = await running.finished;
    if (result.exitCode !== 0) throw new Error(`Exit code ${result.exitCode}\n${result.stdout}\n${result.stderr}`);
    return result;
  }

  /** Runs a command that must succeed. */
  const ok = (args: string[], options?: RunOptions) => succeed(start(args, options));
  /** Runs a script as the user, outside any sandbox. */
  const sh = async (script: string, cwd = home) => (await succeed(spawn(["sh", "-ec", script], { cwd }))).stdout;

  function write(path: string, files: Record<string, string>) {
    const target = join(home, path);
    mkdirSync(target, { recursive: true });
    writeFiles(target, files);
    if (dropsRoot) Bun.spawnSync(["chown", "-R", `${ORDINARY_UID}:${ORDINARY_UID}`, join(home, path.split("/")[0])]);
    return target;
  }

  let repositories = 0;
  const enginePid = async (): Promise<number | undefined> => (await tangle(["engine", "status", "--json"])).json.pid;

  return {
    folder,
    home,
    tangleHome: join(home, ".tangle"),
    binary,
    env,
    model,
    spawn,
    start,
    tangle,
    ok,
    sh,
    write,
    enginePid,

    /** A git repository with these files committed. */
    async repo(files: Record<string, string> = { "README.md": "hello\n" }) {
      const path = write(`repo-${++repositories}`, files);
      await sh("git init -q -b main; git config user.name User; git config user.email user@example.com", path);
      await sh("git add -A; git -c gc.auto=0 commit -qm Start", path);
      return path;
    },

    /** Creates a sandbox and returns its id. */
    create: async (...flags: string[]): Promise<string> =>
      (await ok(["sandbox", "create", "--json", ...flags])).json.id,

    /** Runs a script in a sandbox, where it must succeed, and returns what it printed. */
    exec: async (box: string, script: string) => (await ok(["exec", box, "--", script])).stdout,

    async killEngine() {
      const pid = (await enginePid()) as number;
      process.kill(pid, "SIGKILL");
      await until(() => !existsSync(`/proc/${pid}/fd/1`));
    },

    async [Symbol.asyncDispose]() {
      // Deleting is what frees a driver's containers and control groups.
      const listed = existsSync(join(home, ".tangle")) ? await tangle(["sandbox", "list", "--json"]) : undefined;
      const ids = (listed?.exitCode === 0 ? listed.json : []).map(({ id }: { id: string }) => id);
      if (ids.length > 0) await tangle(["sandbox", "delete", "--force", ...ids]);
      await tangle(["engine", "stop", "--force"]);
      await model.stop();
      await removeTree(folder);
    },
  };
}

export type World = ReturnType<typeof createWorld>;
