import { describe, expect, test } from "bun:test";
import { existsSync, mkdirSync, realpathSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, ROOT } from "../support/world.ts";
import { driverContract } from "./contract.ts";
import { isolationContract } from "./isolation.ts";
import { limitsContract } from "./limits.ts";
import { workspaceContract } from "./workspace.ts";

const SYSTEM_PATH = "/usr/bin:/bin";

driverContract("local", () => createWorld());
isolationContract("local", () => createWorld());
driverContract("local, as an ordinary user", () => createWorld({ ordinary: true }));
isolationContract("local, as an ordinary user", () => createWorld({ ordinary: true }));
workspaceContract("local", () => createWorld());
workspaceContract("local, as an ordinary user", () => createWorld({ ordinary: true }));
limitsContract("local", () => createWorld());
limitsContract("local, as an ordinary user", () => createWorld({ ordinary: true }));

driverContract("local, with a bubblewrap too old for overlays", () => {
  const world = createWorld();
  const bwrap = `#!/bin/sh
    case "$*" in --help) exit 0;; *--overlay*) echo "bwrap: Unknown option" >&2; exit 1;; esac
    exec ${Bun.which("bwrap")} "$@"`;
  world.write("bin", { bwrap });
  return world;
});

test.each([false, true])(
  "a sandbox lies on its source's layers, and copies none (ordinary user: %p)",
  async (ordinary) => {
    await using world = createWorld({ ordinary });
    const box = await world.create("--from", await world.repo());
    expect(await world.exec(box, "stat -f -c %T .")).toBe("overlayfs\n");
  },
);

test("in a package, the agent gets the instructions above it, and the check and `tangle verify` run there", async () => {
  await using world = createWorld();
  const repo = await world.repo({
    "CLAUDE.md": "Mind the heron.",
    "shared/n": "1\n",
    "app/check.sh": "grep 2 ../shared/n",
  });
  world.model.setScript(shellThenSay(["echo 2 > ../shared/n; touch here"], "Done."));
  const flags = [
    "--from",
    join(repo, "app"),
    "--harness",
    "claude-code",
    "--verify",
    "sh check.sh",
    "--apply",
    "--json",
  ];
  const { json } = await world.tangle(["agent", "prompt", "Work", ...flags]);
  expect(json).toMatchObject({ success: true, changes: { files: [{ path: "app/here" }, { path: "shared/n" }] } });
  expect(world.model.requests.at(-1)?.raw).toContain("Mind the heron.");
  expect(await world.sh("git status -s", repo)).toBe(" M shared/n\n?? app/here\n");
  expect((await world.ok(["verify", "--json"], { cwd: join(repo, "app") })).json.success).toBe(true);
});

describe.each([false, true])("tools under a mode-700 home (ordinary user: %p)", (ordinary) => {
  test("a real agent in ~/.local/bin works, and nothing else of the home shows", async () => {
    await using world = createWorld({ ordinary });
    world.write(".local/share", { "opencode/auth.json": "secret", "claude/versions/.keep": "" });
    world.write("notes", { "diary.txt": "secret" });
    const installed = join(world.home, ".local/share/claude/versions/2.1");
    Bun.spawnSync(["cp", "--reflink=auto", realpathSync(join(ROOT, ".cache/toolchain/bin/claude")), installed]);
    mkdirSync(join(world.home, ".local/bin"));
    symlinkSync(installed, join(world.home, ".local/bin/claude"));
    world.env.PATH = `${world.home}/.local/bin:${SYSTEM_PATH}`;
    world.model.setScript(shellThenSay([`find ${world.home} -type f`], (turn) => turn.toolResults[0]));

    const { json } = await world.ok(["agent", "prompt", "Look around", "--from", await world.repo(), "--json"]);
    expect(json.response.trim()).toBe(installed);
  });

  test("nvm, an npm prefix, links into node_modules and a loose script are found, read-only", async () => {
    await using world = createWorld({ ordinary });
    const printsNeighbour = (path: string) => `#!/bin/sh\ncat "$(dirname "$(readlink -f "$0")")/${path}"`;
    world.write(".nvm/versions/node/v24", { "bin/from-nvm": printsNeighbour("../lib/data"), "lib/data": "nvm\n" });
    world.write(".npm-global", {
      "lib/node_modules/tool/cli.sh": printsNeighbour("../dependency/data"),
      "lib/node_modules/dependency/data": "prefix\n",
      "etc/npmrc": "secret",
    });
    world.write("project", {
      "node_modules/tool/bin/cli.sh": printsNeighbour("../../dependency/data"),
      "node_modules/dependency/data": "linked\n",
      ".env": "secret",
    });
    world.write("scripts", { loose: "#!/bin/sh\necho loose", "passwords.txt": "secret" });
    await world.sh(`mkdir -p .npm-global/bin bin; ln -s ../lib/node_modules/tool/cli.sh .npm-global/bin/from-prefix
      ln -s ~/project/node_modules/tool/bin/cli.sh bin/from-link; ln -s versions/node/v24 .nvm/current`);
    const entries = [".nvm/current/bin", ".npm-global/bin", "bin", "scripts", ""].map((path) => join(world.home, path));
    world.env.PATH = [...entries, SYSTEM_PATH].join(":");

    const box = await world.create();
    expect(await world.exec(box, "from-nvm; from-prefix; from-link; loose")).toBe("nvm\nprefix\nlinked\nloose\n");
    expect(await world.exec(box, `grep -rl secret ${world.home}; true`)).toBe("");
    expect((await world.tangle(["exec", box, "--", `touch ${world.home}/bin/planted`])).exitCode).toBe(1);
    expect(existsSync(join(world.home, "bin/planted"))).toBe(false);
  });
});

test("where namespaces are forbidden, the error names the cause and the choices, and host works", async () => {
  await using world = createWorld({ ordinary: true });
  const forbidden = ["bwrap", "--dev-bind", "/", "/", "--unshare-user", "--disable-userns", "bash", "-c"];
  const tangle = world.binary;
  const script = `${tangle} sandbox create --json; echo "exit $?" >&2; ${tangle} doctor >&2
    ${tangle} exec $(${tangle} sandbox create --runtime host) -- echo host works >&2; ${tangle} engine stop`;
  const { json, stderr } = await world.spawn([...forbidden, script]).finished;
  expect(json.error).toMatchObject({
    code: "RUNTIME_UNAVAILABLE",
    cause: expect.stringContaining("namespaces are forbidden"),
    nextStep: expect.stringContaining("--runtime host"),
  });
  expect(stderr).toContain("exit 69");
  expect(stderr).toMatch(/✗ local .*namespaces are forbidden/);
  expect(stderr).toContain("host works");
});

test("--environment is refused by name", async () => {
  await using world = createWorld();
  const { exitCode, stderr } = await world.tangle(["sandbox", "create", "--environment", "node:24"]);
  expect([exitCode, stderr]).toEqual([64, expect.stringContaining("cannot honour --environment")]);
});
