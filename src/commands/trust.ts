import { join, relative } from "node:path";
import { TangleError } from "../base/errors.ts";
import { tangleHome } from "../base/local-engine.ts";
import { tryRead } from "../base/try-read.ts";
import { command } from "../cli/command.ts";
import { flag } from "../cli/flags.ts";
import { oneLine } from "../cli/sanitise.ts";
import { findDevcontainer } from "../formats/devcontainer.ts";
import { PROJECT_FILE } from "../formats/project-file.ts";
import { findProjectNpmrc, noteProjectVariables } from "../formats/registries/project-npmrc.ts";
import { distrust, type ProjectText, trust } from "../formats/trust.ts";
import { readUserTextSync, resolveUserPath } from "../formats/user-file.ts";
import { repositoryTop } from "../workspace/git/top.ts";
import { foldersUpFrom } from "../workspace/tree/paths.ts";
import { projectFileAt, userDefaults } from "./shared/defaults.ts";
import { needsTrust } from "./shared/trust.ts";

/** A file, and what it would be allowed. */
type Claim = ProjectText & { grants: [key: string, value: string][]; onTrusted?(): void };

async function claimsIn(folder: string): Promise<Claim[]> {
  const top = repositoryTop(folder) ?? folder;
  const folders = foldersUpFrom(relative(top, folder));
  const [file, own] = [await projectFileAt(folder), await userDefaults()];
  const container = await findDevcontainer(folders, async (path) => tryRead(() => readUserTextSync(join(top, path))));
  const npmrc = findProjectNpmrc(top, folders);
  const claims: Claim[] = [];
  if (file) {
    const widening = file.settings.filter((setting) => needsTrust(setting, own));
    claims.push({ ...file, grants: widening.map(({ key, values }) => [key, values.join(", ")]) });
  }
  if (container?.build)
    claims.push({ path: join(top, container.path), text: container.text, grants: [["build", container.path]] });
  if (npmrc) {
    const grants = npmrc.logins.map(({ place, variable }): [string, string] => [place, `$${variable}`]);
    claims.push({ ...npmrc, grants, onTrusted: () => noteProjectVariables(tangleHome(), npmrc) });
  }
  return claims;
}

export default command({
  details: `Three things need this, and need it again after each change: the keys of ${PROJECT_FILE} that widen what a sandbox sees, reaches or uses, a devcontainer's Dockerfile, and a project's .npmrc that takes a token from your variables. It prints what it allows.`,
  args: { folder: { description: "The project. Unset: this folder", optional: true, completes: "folders" } },
  flags: { revoke: flag.boolean("Stop trusting it") },
  examples: ["tangle trust", "tangle trust ~/app --revoke"],
  async run({ args, flags }) {
    const folder = resolveUserPath(args.folder ?? ".").replace(/\/tangle\.toml$/, "");
    const claims = await claimsIn(folder);
    if (!claims[0]) {
      throw new TangleError("NOT_FOUND", `There is no ${PROJECT_FILE} for ${folder}, and nothing else to trust`, {
        fix: "tangle init",
      });
    }
    const paths = claims.map(({ path }) => path);
    for (const claim of claims) (flags.revoke ? distrust : trust)(tangleHome(), claim);
    const data = { path: claims[0].path, paths, trusted: !flags.revoke };
    if (flags.revoke) return { data, done: `No longer trusted: ${paths.join(", ")}` };
    for (const claim of claims) claim.onTrusted?.();
    const grants = claims.flatMap(({ grants }) => grants);
    return {
      data: { ...data, keys: grants.map(([key]) => key) },
      text: grants.map((grant) => oneLine(grant.join(" = "))).join("\n"),
      done: `Trusted ${paths.join(", ")}`,
    };
  },
});
