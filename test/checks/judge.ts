// Has a real agent do a case's work, under its project's real test runner.
import { join } from "node:path";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld, type World } from "../support/world.ts";
import type { Case } from "./cases.ts";
import { PROJECTS } from "./projects.ts";

export const worldWithRunners = () =>
  createWorld({ env: { PATH: `${process.env.PATH}:${join(import.meta.dir, "fixtures/node_modules/.bin")}` } });

/** Cases that leave a project's files alone share its repository, and so its baseline. */
const repositories = new WeakMap<World, Map<string, Promise<string>>>();

export async function judge(world: World, { runner, work, check, files, flags = [] }: Omit<Case, "name">) {
  const project = PROJECTS[runner];
  const known = repositories.getOrInsert(world, new Map());
  const make = () => world.repo({ ...project.files, ...files });
  const repo = await (files || flags.includes("--apply") ? make() : known.getOrInsertComputed(runner, make));
  world.model.setScript(shellThenSay([work], "Done."));
  const args = ["agent", "prompt", "Mend add", "--from", repo, "--verify", check ?? project.check, ...flags, "--json"];
  const { json } = await world.tangle(args);
  if (json.sandboxId) await world.ok(["sandbox", "delete", "--force", json.sandboxId]);
  return json;
}
