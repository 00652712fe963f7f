// Each package manager, from a prompt to a verified diff, with no flag but the check.
import { afterAll, describe, expect, test } from "bun:test";
import { MISE_BIN } from "../../scripts/paths.mjs";
import { useWorld } from "../drivers/contract.ts";
import { ecosystems } from "../environment/ecosystems.ts";
import { homeFor, startRegistry, TOKEN, variablesFor } from "../environment/registry.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld } from "../support/world.ts";
import { cases } from "./support/whole.ts";

const registry = startRegistry();
afterAll(() => registry[Symbol.asyncDispose]());

for (const [name, { files, tools = {}, install, check, source, add, two }] of Object.entries(
  ecosystems(registry.url),
)) {
  describe.each(cases([["an ordinary user", true]], [["root", false]]))(`${name}, as %s`, (_, ordinary) => {
    let repo: string;
    const current = useWorld(async () => {
      const world = createWorld({ ordinary });
      Object.assign(world.env, variablesFor(world.home));
      world.write(".", homeFor(registry));
      for (const [program, content] of Object.entries(tools)) {
        if (content.startsWith("#!")) world.write("bin", { [program]: content });
        else await world.sh(`mkdir -p bin; ln -s ${content} bin/${program}`);
      }
      repo = await world.repo(files);
      if (install) await world.sh(`${install}; git add -A; git commit -qm Lock --allow-empty`, repo);
      return world;
    });

    async function expectVerified(commands: string) {
      const world = current();
      world.model.setScript(shellThenSay([commands], "Done."));
      const { json } = await world.tangle(["agent", "prompt", "Fix it", "--from", repo, "--verify", check, "--json"]);
      expect(json, JSON.stringify(json, null, 1)).toMatchObject({ success: true, changes: { notes: [] } });
      expect(json.verification.baseline.exitCode).not.toBe(0);
      expect((await world.ok(["sandbox", "diff", json.sandboxId])).stdout).not.toMatch(
        new RegExp(`${TOKEN}|127\\.0\\.0\\.1`),
      );
      return json.changes.files.map(({ path }) => path);
    }
    const fix = (value: string) => `sed -i 's/+ 0/+ ${value}/' ${source}`;

    if (install)
      test("with dependencies installed", async () => {
        expect(await expectVerified(`${check}; ${fix("2")}`)).toEqual([source]);
      });
    test("with the agent adding one", async () => {
      const paths = await expectVerified(`${add} && ${fix(two)}`);
      expect([paths.includes(source), [2, 3].includes(paths.length)], paths.join()).toEqual([true, true]);
    });
    test("with none installed", async () => {
      await current().sh("git clean -qfdx", repo);
      expect(await expectVerified(fix("2"))).toEqual([source]);
    });
  });
}

test("mise's shims run the user's version or the project's, and its other settings stay outside", async () => {
  await using world = createWorld();
  const PATH = `${world.home}/.local/share/mise/shims:${MISE_BIN}:${world.env.PATH}`;
  const installs = [1, 2].map((n) => [`.local/share/mise/installs/deno/1.${n}.0/bin/deno`, `#!/bin/sh\necho 1.${n}\n`]);
  world.write(".", {
    ...Object.fromEntries(installs),
    ".config/mise/config.toml": `[tools]\ndeno = "1.1.0"\n[env]\nKEY = "${TOKEN}"\n`,
  });
  await world.sh(`PATH=${PATH} MISE_OFFLINE=1 mise reshim`);
  const from = await world.repo({ "mise.toml": '[tools]\ndeno = "1.2.0"\n' });
  const { id } = (await world.ok(["sandbox", "create", "--from", from, "--json"], { env: { PATH } })).json;
  const script = `deno; cd; deno; grep -r ${TOKEN} ~; true`;
  expect((await world.ok(["exec", id, "--", script], { env: { PATH } })).stdout).toBe("1.2\n1.1\n");
});
