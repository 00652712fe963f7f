// The main job, from each way of getting tangle, with nothing of this checkout in sight.
import { afterAll, afterEach, beforeAll, beforeEach, expect, test } from "bun:test";
import { readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { version } from "../../package.json";
import { writeArchive, writeSums } from "../../scripts/release-files.ts";
import { hostPlatform } from "../../src/drivers/linux-guest/platform.ts";
import { startRegistry } from "../release/registry.ts";
import { INSTALLER, linkPrograms, serveFolder } from "../release/support.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { BINARY, createWorld, REAL_KEY, ROOT, type World } from "../support/world.ts";
import { startDockerd } from "./support/daemons.ts";
import { DEBIAN_PATH } from "./support/paths.ts";

const pathOf = (program: string) => realpathSync(Bun.which(program) as string);

/** Needs only a shell and git. `$@` is the command that starts tangle. */
const MAIN_JOB = `
  trap '"$@" engine stop --force >&2' EXIT
  git init -q repo; cd repo
  echo 'sum() { echo $(($1 - $2)); }' > sum.sh
  echo '. ./sum.sh; test "$(sum 2 3)" = 5' > check.sh
  git add -A; git -c user.name=User -c user.email=user@example.com commit -qm Start
  result=$("$@" agent prompt "Fix the sum" --from . --harness claude-code --verify "sh check.sh" --json $FLAGS) ||
    { echo "$result" >&2; exit 1; }
  box=sbx_\${result#*\\"sandboxId\\"*sbx_}; box=\${box%%\\"*}
  "$@" sandbox apply "$box" >&2
  "$@" sandbox delete --force "$box" >&2
  sh check.sh
  git status --short
  echo "$result"`;

function expectFixed({ exitCode, stdout, stderr }: { exitCode: number; stdout: string; stderr: string }) {
  expect(exitCode, stdout + stderr).toBe(0);
  const [status, ...result] = stdout.split("\n");
  expect(status).toBe(" M sum.sh");
  expect(JSON.parse(result.join("\n"))).toMatchObject({ response: "Fixed it.", verification: { passed: true } });
}

let shared: World;
let tools: string;
let registry: ReturnType<typeof startRegistry>;
let world: World;

beforeAll(async () => {
  shared = createWorld();
  registry = startRegistry();
  tools = join(shared.folder, "tools");
  await shared.sh(`mkdir ${tools}; cp ${pathOf("bun")} ${tools}/bun; cp ${pathOf("claude")} ${tools}/claude
    ln -s bun ${tools}/bunx`);
});
afterAll(async () => {
  await registry.stop(true);
  await shared[Symbol.asyncDispose]();
});
beforeEach(() => {
  world = createWorld({ env: { BUN_CONFIG_REGISTRY: registry.url.href } });
  world.model.setScript(shellThenSay(["echo 'sum() { echo $(($1 + $2)); }' > sum.sh"], "Fixed it."));
});
afterEach(() => world[Symbol.asyncDispose]());

/** Runs a command for which the checkout is an empty folder. */
function outside(argv: string[], env = {}) {
  const hide = ["unshare", "--mount", "sh", "-ec", 'mount -t tmpfs tmpfs "$0"; exec "$@"', ROOT];
  const own = { PATH: `${tools}:${DEBIAN_PATH}`, TMPDIR: world.folder, ...env };
  return world.spawn([...hide, ...argv], { env: own }).finished;
}

async function printedOutside(argv: string[], env = {}) {
  const { exitCode, stdout, stderr } = await outside(argv, env);
  expect(exitCode, stderr).toBe(0);
  return stdout.trim();
}

/** Does the main job, and returns the path of the skill that came with the program. */
async function expectWhole(...tangle: string[]) {
  expectFixed(await outside(["sh", "-ec", MAIN_JOB, "job", ...tangle]));
  const skill = await printedOutside([...tangle, "skill", "path"]);
  expect(readFileSync(skill, "utf8")).toBe(readFileSync(join(ROOT, "SKILL.md"), "utf8"));
  return skill;
}

/** A repository of the working tree, as a clone would have it. */
async function copyCheckout() {
  const folder = world.write("source", {});
  const list = "git -c safe.directory='*' ls-files -z --cached --others --exclude-standard";
  await world.sh(`${list} | tar --create --null --ignore-failed-read --files-from=- | tar -x -C ${folder}`, ROOT);
  await world.sh("git init -q; git add -A; git -c user.name=U -c user.email=u@example.com commit -qm All", folder);
  return folder;
}

test("the binary that install.sh downloads", async () => {
  const site = world.write("site", { "install.sh": readFileSync(INSTALLER, "utf8") });
  await writeArchive(site, hostPlatform() as string, BINARY, 1);
  await writeSums(site);
  await using server = serveFolder(site);
  await printedOutside(["sh", "-c", `curl -fsS ${server.url}/install.sh | sh`], { TANGLE_DOWNLOAD_URL: server.url });
  await expectWhole(join(world.home, ".local/bin/tangle"));
});

test("bunx on the packed tarball, which has all that a build embeds and no tests", async () => {
  const tarball = join(world.home, "tangle.tgz");
  await world.sh(`bun pm pack --quiet --filename ${tarball}`, ROOT);
  const paths = (await world.sh(`tar -tzf ${tarball}`)).split("\n");
  expect(paths.filter((path) => /^package\/(test|bench|demo|scripts)\/|\.test\.ts$/.test(path))).toEqual([]);
  const unpacked = dirname(await expectWhole("bunx", "--package", tarball, "tangle"));

  // Bundling follows every import, those of commands that the job does not load too.
  await printedOutside(["bun", "build", "--target=bun", "--outdir=bundle", join(unpacked, "src/main.ts")]);
  const datasets = (folder: string) => world.sh("find datasets -type f | sort", folder);
  expect(await datasets(unpacked)).toBe(await datasets(ROOT));
});

test("bunx on a git URL", async () => {
  await expectWhole("bunx", "--package", `git+file://${await copyCheckout()}`, "tangle");
});

test("install.sh builds a checkout, with Node or with only Bun", async () => {
  await world.sh(INSTALLER);
  expect(await printedOutside([".local/bin/tangle", "--version"])).toBe(version);

  const source = await copyCheckout();
  // The registry here packs its own tarballs, which the lockfile's sums would refuse, and has no development packages.
  await world.sh("rm package-lock.json; npm pkg delete devDependencies", source);
  const basics = ["sh", "chmod", "dirname", "grep", "mkdir", "mktemp", "mv", "rm", "unshare", "mount"];
  const PATH = `${tools}:${linkPrograms(join(world.folder, "basics"), basics)}`;
  await printedOutside(["source/install.sh"], { PATH, TANGLE_INSTALL_DIR: "built" });
  await world.sh("rm -r source");
  expect(await printedOutside(["built/tangle", "--version"])).toBe(version);
});

test("the binary in a container that has only a shell, git and an agent", async () => {
  await using daemon = await startDockerd();
  const mounted = { tangle: BINARY, claude: pathOf("claude") };
  await world.sh(`mkdir -p image/bin image/tmp image/root; cp /bin/bash /usr/bin/git image/bin; ln -s bash image/bin/sh
    for library in $(ldd image/bin/* ${Object.values(mounted).join(" ")} | grep -o '/[^ ]* (' | tr -d '(' | sort -u); do
      cp --parents "$library" image
    done
    tar --create --directory image . | /usr/bin/docker --host ${daemon.host} import - minimal`);
  const env = { ANTHROPIC_API_KEY: REAL_KEY, ANTHROPIC_BASE_URL: world.model.url, FLAGS: "--runtime host" };
  const flags = [
    // The test run's own network, where the model is.
    "--network=host",
    "--workdir=/root",
    ...Object.entries(mounted).map(([name, path]) => `--volume=${path}:/bin/${name}:ro`),
    ...Object.entries(env).map(([name, value]) => `--env=${name}=${value}`),
  ];
  const docker = ["/usr/bin/docker", "--host", daemon.host, "run", "--rm", ...flags, "minimal"];
  expectFixed(await world.spawn([...docker, "sh", "-ec", MAIN_JOB, "job", "tangle"]).finished);
});
