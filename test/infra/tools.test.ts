// A real mise installs two stand-ins for Node from a mirror on loopback.
import { afterAll, expect, test } from "bun:test";
import { MISE_BIN } from "../../scripts/paths.mjs";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld } from "../support/world.ts";

const world = createWorld();
const VERSIONS = ["v91.2.0", "v90.1.0"];
const nameOf = (version: string) => `node-${version}-linux-${process.arch}`;
const served: Record<string, string | Uint8Array> = {
  "/index.json": JSON.stringify(
    VERSIONS.map((version) => ({ version, date: "2020-01-01", files: [`linux-${process.arch}`] })),
  ),
};
for (const version of VERSIONS) {
  const name = nameOf(version);
  const program = `#!/bin/sh\necho ${version} "$@"\n`;
  world.write(name, { "bin/node": program, "bin/npm": program, "bin/helper": program });
  await world.sh(`tar czf ${name}.tar.gz ${name}`);
  const tar = await Bun.file(`${world.home}/${name}.tar.gz`).bytes();
  served[`/${version}/${name}.tar.gz`] = tar;
  served[`/${version}/SHASUMS256.txt`] = `${Bun.SHA256.hash(tar, "hex")}  ${name}.tar.gz\n`;
}
const mirror = Bun.serve({
  hostname: "127.0.0.1",
  port: 0,
  fetch({ url }) {
    const body = served[new URL(url).pathname];
    return new Response(body, { status: body ? 200 : 404 });
  },
});
afterAll(async () => {
  await mirror.stop();
  await world[Symbol.asyncDispose]();
});

test("an installed version is what later commands and agents get", async () => {
  world.env.PATH = `${MISE_BIN}:${world.env.PATH}`;
  // The user's own mise folder is read-only in the sandbox.
  world.write(".local/share/mise", { "installs/.keep": "" });
  const settings = [`MISE_NODE_MIRROR_URL=${mirror.url}`, "MISE_NODE_GPG_VERIFY=false", "MISE_USE_VERSIONS_HOST=false"];
  const flags = [...settings.flatMap((one) => ["--env", one]), "--allow-host", mirror.url.host];
  const box = await world.create("--from", await world.repo(), ...flags);
  const tools = (verb: string, ...words: string[]) => world.ok(["tools", verb, box, ...words]);

  expect((await tools("list", "--json")).json).toEqual([]);
  await tools("install", "node", "90");
  await tools("install", "node", "91.2");
  expect(await world.exec(box, "node; git status --short")).toBe("v91.2.0\n");
  expect((await tools("run", "node@90", "--", "$(a) b")).stdout).toBe("v90.1.0 $(a) b\n");
  await tools("use", "node", "90");
  expect((await tools("list", "--json")).json).toMatchObject([
    { name: "node", version: "90.1.0", active: true },
    { name: "node", version: "91.2.0", active: false },
  ]);
  expect((await world.tangle(["tools", "use", box, "node", "89"])).stderr).toContain("tangle tools install");
  expect((await world.tangle(["tools", "install", box, "node", "89"])).exitCode).toBe(1);

  await world.ok(["sandbox", "stop", box]);
  world.model.setScript(shellThenSay(["helper > seen"], "Done."));
  await world.ok(["agent", "prompt", box, "Go", "--harness", "claude-code"]);
  expect(await world.exec(box, "cat seen; node")).toBe("v90.1.0\nv90.1.0\n");
});

test("with no mise and no way to fetch it, the error says how to get one", async () => {
  await using bare = createWorld();
  bare.write("bin", { npm: '#!/bin/sh\necho "npm $*"; exit 1\n' });
  const { exitCode, stderr } = await bare.tangle(["tools", "install", await bare.create(), "python", "3.12"]);
  expect([exitCode, stderr]).toEqual([
    69,
    expect.stringMatching(/npm install .*@jdxcode\/mise-linux.*tangle fs upload/s),
  ]);
});
