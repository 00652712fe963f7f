// The default image with its real agents, and guests for platforms other than the engine's.
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { buildBinary } from "../../build.ts";
import { ecosystems } from "../environment/ecosystems.ts";
import { homeFor, startRegistry, TOKEN, variablesFor } from "../environment/registry.ts";
import { connectFiles, createBox, hubCall, turn } from "../hub/support.ts";
import { REAL_AGENTS } from "../support/agents.ts";
import { BROKEN_PROJECT, FIX, installDependency } from "../support/project.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, ROOT, type World } from "../support/world.ts";
import { type Daemon, startDockerd, startPodman } from "./support/daemons.ts";
import { dockerWorld, remainsOf } from "./support/docker-world.ts";
import { BUN_RUNTIMES } from "./support/paths.ts";
import { cases, IS_WHOLE } from "./support/whole.ts";

/** The kernel and the embedded guests are still those of Linux. */
const AS_DARWIN: Bun.BunPlugin = {
  name: "as-darwin",
  setup: (build) =>
    void build.onLoad({ filter: /\/src\/(?!.*(embedded|system-calls)).*\.ts$/ }, ({ path }) => ({
      contents: readFileSync(path, "utf8").replaceAll("process.platform", '"darwin"'),
    })),
};
const MACH_O_MAGIC = 0xfeedfacf;
const BUILD_TIMEOUT_MS = 900_000;

describe.each(cases([["Docker", startDockerd, REAL_AGENTS]], [["Podman", startPodman, REAL_AGENTS.slice(0, 1)]]))(
  "the default image on %s",
  (_, start, harnesses) => {
    let daemon: Daemon;
    let world: World;
    beforeAll(async () => {
      daemon = await start();
      world = createWorld({ env: { DOCKER_HOST: daemon.host, TANGLE_BASE_IMAGE: await daemon.importImage("base") } });
    }, BUILD_TIMEOUT_MS);
    afterAll(async () => {
      await world[Symbol.asyncDispose]();
      await daemon[Symbol.asyncDispose]();
    }, BUILD_TIMEOUT_MS);

    test(
      "is built on first use, saying so, and has git, Node and Python",
      async () => {
        const { stdout, stderr } = await world.ok(["sandbox", "create", "--runtime", "docker"]);
        expect(stderr).toContain("Building the default image");
        expect(await world.exec(stdout.trim(), "git --version; node -v; python3 -V")).toMatch(
          /^git .*\nv\d+.*\nPython 3/,
        );
        expect((await world.ok(["sandbox", "create", "--runtime", "docker"])).stderr).not.toContain("image");
      },
      BUILD_TIMEOUT_MS,
    );

    test.each([...harnesses])("%s fixes a repository, is checked, and the fix comes back", async (harness) => {
      const repo = await world.repo(BROKEN_PROJECT);
      installDependency(world, repo);
      world.model.setScript(shellThenSay([FIX], "Fixed it."));
      const flags = ["--from", repo, "--runtime", "docker", "--harness", harness, "--verify", "npm test", "--json"];
      const { json, stderr } = await world.ok(["agent", "prompt", "Fix the failing test", ...flags]);
      expect(json).toMatchObject({ response: "Fixed it.", verification: { passed: true } });
      expect(stderr).not.toContain("Setting up");
      expect((await world.ok(["runs", "show", json.runId, "--json"])).json.steps[0].changed).toEqual(["sum.js"]);
      await world.ok(["sandbox", "apply", json.sandboxId]);
      expect(await world.sh("npm test > /dev/null; git status --short", repo)).toBe(" M sum.js\n");
      expect(await remainsOf(daemon, "tmp_")).toEqual([]);
    });

    test("set-up installs from the user's private registry, whose token stays outside", async () => {
      await using registry = startRegistry();
      world.write(".", homeFor(registry));
      const repo = await world.repo({ "package.json": '{"dependencies": {"one": "1"}}', ".npmrc": "offline=false\n" });
      const env = { ...variablesFor(world.home), TZ: "JST-9" };
      const { id } = (await world.ok(["sandbox", "create", "--from", repo, "--runtime", "docker", "--json"], { env }))
        .json;
      const seen = await world.exec(id, `node -p 'require("one")'; date +%z; env; find ~ -type f -exec cat {} +`);
      expect([seen.slice(0, 8), seen.includes(TOKEN)]).toEqual(["1\n+0900\n", false]);
    });

    test("an agent with no network reads through the Hub", async () => {
      const path = `${await connectFiles(world, "files")}/note.txt`;
      const box = await createBox(world, "claude-code", "--runtime", "docker", "--network", "none");
      const { stdout } = await turn(
        world,
        [hubCall("files_read_text_file", { path })],
        [box, "Go", "--connection", "files:*"],
      );
      expect(stdout).toContain("herons wade");
    });

    test("dependencies that would not work there stay behind, and set-up runs once for each lockfile", async () => {
      const repo = await world.repo({ ...BROKEN_PROJECT, ".gitignore": "node_modules\n.venv\n" });
      await world.sh("npm install --offline; mkdir .venv; touch .venv/pyvenv.cfg node_modules/from-host", repo);
      const create = () => world.ok(["sandbox", "create", "--runtime", "docker", "--from", repo]);
      const first = await create();
      expect(first.stderr).toContain("Setting up: npm ci");
      expect(await world.exec(first.stdout.trim(), "ls node_modules; test ! -e .venv")).toBe("tidy\n");
      await world.sh("echo edit >> sum.js", repo);
      expect((await create()).stderr).not.toContain("Setting up");
      await world.sh("echo >> package-lock.json", repo);
      expect((await create()).stderr).toContain("Setting up");
    });

    test("doctor tries the image's agents", async () => {
      const { checks } = (await world.ok(["doctor", "--json"], { env: { TANGLE_RUNTIME: "docker" } })).json;
      const agents = checks.filter(({ name }: { name: string }) => harnesses.includes(name));
      expect(agents).toMatchObject(harnesses.map(() => ({ ok: true, detail: expect.stringMatching(/^\d+\.\d+/) })));
    });

    if (start === startDockerd) {
      test.each(cases(["npm"], ["uv", "Cargo"]))(
        "%s goes from a prompt to a verified diff, with its toolchain added to the image",
        async (name) => {
          await using registry = startRegistry();
          const { files, tools = {}, install, check, source, add, two } = ecosystems(registry.url)[name];
          await using user = createWorld({ env: { DOCKER_HOST: daemon.host, TANGLE_RUNTIME: "docker" } });
          Object.assign(user.env, variablesFor(user.home));
          user.write(".", homeFor(registry));
          // The test image has an npm that is set to work offline, and the Cargo of Debian 12.
          const repo = await user.repo({
            ...files,
            ".npmrc": "offline=false\n",
            "tangle.toml": '[env]\nRUSTC_BOOTSTRAP = "1"\nCARGO_UNSTABLE_SPARSE_REGISTRY = "true"\n',
          });
          if (tools.uv) await user.sh(`mkdir -p bin; ln -s ${tools.uv} bin/uv`);
          if (install) await user.sh(`${install}; git add -A; git commit -qm Lock`, repo);
          async function expectVerified(commands: string) {
            user.model.setScript(shellThenSay([commands], "Done."));
            const { json } = await user.tangle(["agent", "prompt", "Fix", "--from", repo, "--verify", check, "--json"]);
            expect(json, JSON.stringify(json, null, 1)).toMatchObject({ success: true, changes: { notes: [] } });
            expect(json.verification.baseline.exitCode).not.toBe(0);
          }
          await expectVerified(`${add} && sed -i 's/+ 0/+ ${two}/' ${source}`);
          await expectVerified(`sed -i 's/+ 0/+ 2/' ${source}`);
          await user.sh("git clean -qfdx", repo);
          await expectVerified(`sed -i 's/+ 0/+ 2/' ${source}`);
        },
        BUILD_TIMEOUT_MS,
      );

      test(
        "a lockfile brings its package manager, and one that cannot be had is named",
        async () => {
          const create = async (files) =>
            world.ok([
              "sandbox",
              "create",
              "--runtime",
              "docker",
              "--setup",
              "true",
              "--from",
              await world.repo(files),
            ]);
          expect(await world.exec((await create({ "pnpm-lock.yaml": "" })).stdout.trim(), "pnpm -v")).toMatch(/^11\./);
          expect((await create({ "poetry.lock": "" })).stderr).toContain("lacks this project's toolchains (Poetry)");
        },
        BUILD_TIMEOUT_MS,
      );
    }

    if (start === startDockerd && IS_WHOLE) {
      test(
        "a devcontainer's image gets the agents, and its Dockerfile waits for trust",
        async () => {
          const image = await daemon.importImage("tools");
          const create = (from) => world.ok(["sandbox", "create", "--runtime", "docker", "--from", from]);
          const plain = await world.repo({
            ".devcontainer.json": `\ufeff// Ours\r\n{"image": "${image}", "features": {"x": {}}, "mounts": [], "customizations": {"a": 1},
          "remoteEnv": {"PATH": "/kit:\${containerEnv:PATH}", "KEY": "\${localEnv:ANTHROPIC_API_KEY}"},}`,
          });
          const made = await create(plain);
          expect(made.stderr).toContain("Not honoured in .devcontainer.json: features, the value of KEY.");
          const seen = await world.exec(
            made.stdout.trim(),
            `command -v node; echo "$KEY" $(echo $PATH | cut -d: -f2); pi --version`,
          );
          expect(seen).toMatch(/^ \/kit\n\d+\.\d+/);
          world.model.setScript(shellThenSay(["touch made"], "Done."));
          await world.ok(["agent", "prompt", made.stdout.trim(), "Work"]);

          const built = await world.repo({
            ".devcontainer/devcontainer.json":
              '{"build": {"dockerfile": "Dockerfile", "context": "..", "args": {"A": "b"}}}',
            ".devcontainer/Dockerfile": `FROM ${image}\nARG A\nCOPY note /note\nRUN echo $A >> /note\n`,
            note: "a\n",
          });
          const before = await create(built);
          expect(before.stderr).toContain("its Dockerfile is not trusted");
          await world.exec(before.stdout.trim(), "test ! -e /note");
          await world.ok(["trust", built]);
          expect(await world.exec((await create(built)).stdout.trim(), "cat /note")).toBe("a\nb\n");
          await world.sh("echo RUN false >> .devcontainer/Dockerfile", built);
          expect((await create(built)).stderr).toContain("has changed since you trusted it");
        },
        BUILD_TIMEOUT_MS,
      );
    }

    test("environments build shows a failure's own output", async () => {
      const { exitCode, stderr } = await world.tangle([
        "environments",
        "build",
        "--base",
        await daemon.importImage("musl"),
      ]);
      expect([exitCode, stderr]).toEqual([69, expect.stringMatching(/apt-get: not found[\s\S]*could not be built/)]);
      expect((await world.ok(["environments", "list", "--json"])).json[0]).toMatchObject({
        name: "universal",
        ready: true,
      });
    });
  },
);

describe("the guest", () => {
  let daemon: Daemon;
  beforeAll(async () => {
    daemon = await startDockerd();
  });
  afterAll(() => daemon[Symbol.asyncDispose]());
  const env = { BUN_INSTALL_CACHE_DIR: BUN_RUNTIMES };
  const guestsOf = (world: World) => readdirSync(join(world.tangleHome, "guests")).map((name) => name.split("@")[0]);

  test("is compiled and kept when tangle runs from source", async () => {
    await using world = dockerWorld(daemon.host, await daemon.importImage("tools"), {
      build: join(ROOT, "src/main.ts"),
    });
    const box = await world.create("--from", await world.repo(), "--setup", "echo x > made");
    await world.exec(box, "echo more >> README.md");
    expect((await world.ok(["sandbox", "diff", box])).stdout).toContain("+more");
    expect(guestsOf(world)).toEqual([`linux-${process.arch}`]);
  });

  test("is compiled for an image's libc by the binary, and a missing library is named", async () => {
    await using world = dockerWorld(daemon.host, await daemon.importImage("musl"), { env });
    const { exitCode, json } = await world.tangle(["sandbox", "create", "--json"]);
    expect([exitCode, json.error.cause]).toEqual([69, expect.stringContaining("apk add libstdc++")]);
    expect(guestsOf(world)).toEqual([`linux-${process.arch}-musl`]);
    expect(await remainsOf(daemon)).toEqual([]);
  });

  test("a macOS build carries the guests of its architecture", async () => {
    await using world = createWorld();
    const outfile = join(world.folder, "mac");
    const build = world.spawn(["bun", "build.ts", "--target=bun-darwin-arm64", `--outfile=${outfile}`], {
      cwd: ROOT,
      env,
    });
    expect((await build.finished).exitCode).toBe(0);
    const binary = readFileSync(outfile);
    expect(binary.readUInt32LE(0)).toBe(MACH_O_MAGIC);
    expect(binary.includes("/linux-arm64-musl-")).toBe(true);
  });

  // The nearest thing to a Mac here: a Linux build that is told its platform is darwin.
  test("on another system, docker is the default, the embedded guest runs, and dependencies are installed afresh", async () => {
    await using scratch = createWorld();
    const guests = [`linux-${process.arch}` as const];
    const build = await buildBinary({
      outfile: join(scratch.folder, "tangle"),
      guests,
      plugins: [AS_DARWIN],
    });
    await using world = dockerWorld(daemon.host, await daemon.importImage("tools"), {
      build,
      env: { TANGLE_RUNTIME: undefined },
    });
    const repo = await world.repo(BROKEN_PROJECT);
    installDependency(world, repo);
    const box = await world.create("--from", repo, "--setup", "mkdir -p node_modules/fresh");
    expect(await world.exec(box, `${FIX}; ls node_modules`)).toBe("fresh\n");
    await world.ok(["sandbox", "apply", box]);
    expect(await world.sh("git status --short", repo)).toBe(" M sum.js\n");
    expect(guestsOf(world)).toEqual(guests);
    expect(readdirSync(join(world.tangleHome, "layers")).join()).not.toContain("dependencies");
  });
});
