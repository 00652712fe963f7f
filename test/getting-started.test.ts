// The page's commands, as they are written, with the real agent and the real gh.
import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { createGitHubUser } from "./forge/github.ts";
import { FIX } from "./support/project.ts";
import { ROOT } from "./support/world.ts";

const PAGE = readFileSync(join(ROOT, "docs/getting-started.md"), "utf8");
const BLOCKS = Array.from(PAGE.matchAll(/^```sh\n([\s\S]*?)^```/gm), ([, lines]) => lines);
const WORK = { Fix: FIX, Add: "echo '// A sum adds.' >> sum.js" };

test("Getting started takes a new user from a failing test to a verified pull request", async () => {
  await using world = await createGitHubUser();
  world.env.PATH = `${dirname(world.binary)}:${world.env.PATH}`;
  await world.sh(`git rm -q tangle.toml; git commit -qm Plain; git push -q; mv ${world.cwd} ~/my-repo`, world.cwd);
  world.model.setScript(({ hasShell, prompt, toolResults }) => {
    const shell = WORK[prompt.split(" ")[0]];
    return hasShell && shell && toolResults.length === 0 ? { shell } : { text: `Did: ${prompt}` };
  });

  // `sh -e` would let the first command of a list fail.
  const script = BLOCKS.map((block) => `${block.replace(/ && .*/g, "$& || exit")}echo ====`).join("\n");
  const [doctor, , fixed, diff, , pull, away] = (await world.sh(`exec 2>&1\n${script}`)).split("====\n");
  expect(doctor).toContain("Ready to run a prompt");
  expect(fixed).toContain("Check passed");
  expect(diff).toMatch(/^\+.*a \+ b.*Did: Add a comment/ms);
  expect(pull).toContain("/pull/100");
  expect(world.hub.pulls).toMatchObject([{ draft: false, body: expect.stringContaining("**Verified**") }]);
  expect(await world.sh(`git show ${world.hub.pulls[0].head.split(":")[1]}:sum.js`, world.bare)).toContain(
    "A sum adds",
  );
  expect(away).toContain("Explain how this project");
  expect(await world.sh("git -C my-repo status --porcelain")).toBe("");
});
