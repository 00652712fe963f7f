// install.sh against a loopback server, with scripts standing in for the binaries.
import { afterEach, beforeEach, describe, expect, test } from "bun:test";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { version as VERSION } from "../../package.json";
import { RELEASE_PLATFORMS, writeArchive, writeInstaller, writeSums } from "../../scripts/release-files.ts";
import { BINARY, createWorld, type RunOptions, until, type World, writeFiles } from "../support/world.ts";
import { INSTALLER, linkPrograms, serveFolder } from "./support.ts";

const SCRIPT = readFileSync(INSTALLER, "utf8");
const ARCHIVE = "tangle-linux-x64.tar.gz";
const TOOLS = ["chmod", "dirname", "grep", "gzip", "ls", "mkdir", "mktemp", "mv", "rm", "sleep", "tar"];

let world: World;
let site: string;
let bin: string;
let server: ReturnType<typeof serveFolder>;

async function publish(version: string, path = ".", body = `echo ${version}`) {
  const folder = join(site, path);
  mkdirSync(folder, { recursive: true });
  for (const platform of RELEASE_PLATFORMS) {
    writeFiles(world.folder, { program: `#!/bin/sh\n# ${platform}\n${body}\n` });
    await writeArchive(folder, platform, join(world.folder, "program"));
  }
  await writeSums(folder);
}

function fakeMachine(system: string, processor: string, { ldd = "ldd (GNU libc) 2.36", translated = 0 } = {}) {
  world.write("bin", {
    uname: `#!/bin/sh\nif [ "$1" = -s ]; then echo ${system}; else echo ${processor}; fi`,
    // musl's prints to stderr, and fails.
    ldd: `#!/bin/sh\necho '${ldd}' >&2; exit 1`,
    sysctl: `#!/bin/sh\necho ${translated}`,
  });
}

const installed = () => readFileSync(join(bin, "tangle"), "utf8");

beforeEach(async () => {
  world = createWorld();
  site = join(world.folder, "site");
  bin = join(world.home, ".local/bin");
  server = serveFolder(site);
  fakeMachine("Linux", "x86_64");
  await publish("1.0.0");
});
afterEach(async () => {
  await server[Symbol.asyncDispose]();
  await world[Symbol.asyncDispose]();
});

describe.each([
  ["dash, curl and sha256sum", ["dash", "curl", "sha256sum"], false],
  ["bash, wget and shasum", ["bash", "wget", "shasum"], false],
  ["BusyBox alone", ["sh", "wget", "sha256sum"], true],
])("with %s", (_, [shell, ...programs], applets) => {
  let tools: string;
  beforeEach(() => {
    tools = linkPrograms(join(world.folder, "tools"), [shell, ...programs, ...TOOLS], { applets });
  });

  function install(own: RunOptions["env"] = {}, stdin = SCRIPT) {
    const env = { PATH: `${world.home}/bin:${tools}`, TANGLE_DOWNLOAD_URL: server.url, ...own };
    return world.spawn([join(tools, shell)], { env, stdin }).finished;
  }

  test("installs, says how to reach it, and upgrades by replacing the file", async () => {
    expect(await install()).toMatchObject({ exitCode: 0, stderr: expect.stringContaining(`export PATH="${bin}:`) });
    expect(await world.sh(`${bin}/tangle`)).toBe("1.0.0\n");
    const { ino } = statSync(join(bin, "tangle"));
    await publish("1.1.0");
    const { stderr } = await install({ PATH: `${bin}:${world.home}/bin:${tools}` });
    expect(stderr).toContain("Installed tangle 1.1.0");
    expect(stderr).not.toContain("PATH");
    expect(statSync(join(bin, "tangle")).ino).not.toBe(ino);
    expect(readdirSync(bin)).toEqual(["tangle"]);
  });

  test("takes a version and a folder", async () => {
    await publish("0.9.0", "v0.9.0");
    for (const TANGLE_VERSION of ["0.9.0", "v0.9.0", "latest"]) {
      await install({ TANGLE_VERSION, TANGLE_INSTALL_DIR: `my tools/${TANGLE_VERSION}/` });
    }
    expect(await world.sh('for each in "my tools"/*/tangle; do "$each"; done')).toBe("0.9.0\n1.0.0\n0.9.0\n");
  });

  const damage = (name: string, change: (bytes: Buffer) => Buffer | string) => () =>
    writeFileSync(join(site, name), change(readFileSync(join(site, name))));
  const cutArchive = damage(ARCHIVE, (bytes) => bytes.subarray(0, 40));
  test.each<[string, () => unknown, string, RunOptions["env"]]>([
    ["a corrupt archive", cutArchive, "does not match its SHA-256 sum", {}],
    ["a wrong sum", damage("SHA256SUMS", (sums) => `${sums}`.replace(/^\w+/gm, "0".repeat(64))), "does not match", {}],
    ["no sum", damage("SHA256SUMS", () => "<html>Sign in</html>"), `does not list ${ARCHIVE}`, {}],
    [
      "a corrupt archive with its own sum",
      () => Promise.resolve(cutArchive()).then(() => writeSums(site)),
      "Could not unpack",
      {},
    ],
    ["a missing archive", () => rmSync(join(site, ARCHIVE)), "Could not download", {}],
    ["a program that does not run", () => publish("2.0.0", ".", "exit 127"), "does not run here", {}],
    ["another version than asked for", () => publish("2.0.0", "v3.0.0"), "not 3.0.0", { TANGLE_VERSION: "3.0.0" }],
    ["no address", () => {}, "Set TANGLE_DOWNLOAD_URL", { TANGLE_DOWNLOAD_URL: undefined }],
    ["a folder that cannot be made", () => {}, "Cannot write to", { TANGLE_INSTALL_DIR: "/dev/null/bin" }],
  ])("%s is reported, and the old program stays", async (_, prepare, message, env) => {
    writeFiles(bin, { tangle: "old" });
    await prepare();
    expect(await install(env)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(message) });
    expect([readdirSync(bin), installed()]).toEqual([["tangle"], "old"]);
  });
});

const run = (stdin: string, env: RunOptions["env"] = { TANGLE_DOWNLOAD_URL: server.url }) =>
  world.spawn(["dash"], { env, stdin }).finished;

test.each([
  ["linux-x64", "Linux", "x86_64", {}],
  ["linux-arm64", "Linux", "aarch64", {}],
  ["linux-x64-musl", "Linux", "x86_64", { ldd: "musl libc (x86_64)" }],
  ["linux-arm64-musl", "Linux", "aarch64", { ldd: "musl libc (aarch64)" }],
  ["darwin-x64", "Darwin", "x86_64", {}],
  ["darwin-arm64", "Darwin", "arm64", {}],
  ["darwin-arm64", "Darwin", "x86_64", { translated: 1 }],
])("chooses %s on %s %s %j", async (platform, system, processor, details) => {
  fakeMachine(system, processor, details);
  await run(SCRIPT);
  expect(installed()).toContain(`# ${platform}\n`);
});

test.each([
  ["FreeBSD", "amd64", "FreeBSD"],
  ["Linux", "riscv64", "riscv64"],
])("refuses %s %s", async (system, processor, named) => {
  fakeMachine(system, processor);
  expect(await run(SCRIPT)).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(`no tangle for ${named}`) });
  expect(server.requests).toEqual([]);
});

test.each([
  ["curl or wget", "sha256sum"],
  ["sha256sum or shasum", "curl"],
])("without %s, it says so and installs nothing", async (missing, present) => {
  const tools = linkPrograms(join(world.folder, "tools"), ["dash", present, ...TOOLS]);
  const result = await run(SCRIPT, { PATH: `${world.home}/bin:${tools}`, TANGLE_DOWNLOAD_URL: server.url });
  expect(result).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(`needs ${missing}`) });
  expect(readdirSync(bin)).toEqual([]);
});

test("a release's copy installs its own version from its own address, unless told another", async () => {
  await publish(VERSION, `v${VERSION}`);
  await publish("0.0.1", "v0.0.1");
  await writeInstaller(site, server.url);
  const stamped = readFileSync(join(site, "install.sh"), "utf8");
  expect((await run(stamped, {})).stderr).toContain(`Installed tangle ${VERSION}`);
  expect((await run(stamped, { TANGLE_VERSION: "0.0.1" })).stderr).toContain("Installed tangle 0.0.1");
  expect((await run(stamped)).stderr).toContain("Installed tangle 1.0.0");
});

test("an engine that has work is waited for, and an idle one is not", async () => {
  const launcher = `#!/bin/sh\nexec ${BINARY} "$@"\n`;
  world.write(".local/bin", { tangle: launcher });
  const box = await world.create();
  const busy = world.start(["exec", box, "--", "echo ready; until test -e done; do sleep 0.05; done"]);
  await until(() => busy.output("stdout") === "ready\n");
  const env = { TANGLE_DOWNLOAD_URL: server.url };
  const upgrade = world.spawn(["sh", INSTALLER], { env });
  await until(() => upgrade.output("stderr").includes("Waiting for the engine"));
  expect(installed()).toBe(launcher);

  await world.exec(box, "touch done");
  expect((await busy.finished).exitCode).toBe(0);
  expect((await upgrade.finished).stderr).toContain("Installed tangle 1.0.0");

  world.write(".local/bin", { tangle: launcher });
  const { exitCode, stderr } = await world.spawn(["sh", INSTALLER], { env }).finished;
  expect([exitCode, stderr]).toEqual([0, expect.not.stringContaining("Waiting")]);
});

test("piped into a shell, it does not build a checkout that it happens to be in", async () => {
  world.write(".", { "build.ts": "", "package.json": '{ "name": "tangle-agents" }' });
  expect((await run(SCRIPT, {})).stderr).toContain("no address");
});

test("cut short at any length, the script does nothing", async () => {
  const whole = SCRIPT.trimEnd();
  // With -x a shell prints each command that it runs.
  const traceOf = (length: number) =>
    Bun.spawnSync(["dash", "-x"], {
      cwd: world.home,
      env: { HOME: world.home },
      stdin: Buffer.from(whole.slice(0, length)),
    })
      .stderr.toString()
      .match(/^\+.*/m)?.[0];
  const lengths = Array.from(whole, (_, length) => length);
  expect(lengths.filter(traceOf)).toEqual([]);
  expect(existsSync(bin)).toBe(false);
  expect(traceOf(whole.length)).toBe("+ set -eu");
});
