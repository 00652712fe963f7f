// The image that a project calls for: its devcontainer's, or the default one with its toolchains.
import { join } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { type Devcontainer, findDevcontainer } from "../../formats/devcontainer.ts";
import { trustCommand, whyUntrusted } from "../../formats/trust.ts";
import { gitOutput, runGit } from "../../workspace/git/run.ts";
import { manifestsOf, readSnapshotFile } from "../../workspace/snapshot/manifests.ts";
import { folderOf, type Snapshot } from "../../workspace/snapshot/snapshot-types.ts";
import { packEntries } from "../../workspace/tree/archive.ts";
import { foldersUpFrom } from "../../workspace/tree/paths.ts";
import type { Preparation, Project } from "../driver.ts";
import { checkImageName, imageEnvironment } from "../image.ts";
import type { Daemon } from "./daemon.ts";
import { deriveImage } from "./derive-image.ts";
import { buildImage, ensureImage, findOrMake, type Image, isDefault, shortId, tagOf } from "./images.ts";
import TOOLCHAINS_DOCKERFILE from "./toolchains.Dockerfile" with { type: "text" };
import { packagesOf, toolchainsFor } from "./toolchains.ts";

export const AGENTS_FOLDER = "/opt/tangle";
const OWN_DOCKERFILE = ".tangle.Dockerfile";
const TAR_END_BYTES = 1024;

export interface ChosenImage {
  image: Image;
  env?: Record<string, string>;
  warnings: string[];
}

/** For what a sandbox may well do without. */
async function orElse(making: Promise<Image>, image: Image, lack: string, signal: AbortSignal): Promise<ChosenImage> {
  try {
    return { image: await making, warnings: [] };
  } catch (thrown) {
    signal.throwIfAborted();
    const { summary, advice } = TangleError.from(thrown);
    return { image, warnings: [`${lack}. ${summary}: ${advice.cause?.split("\n").at(-1)}`] };
  }
}

async function withToolchains(daemon: Daemon, snapshot: Snapshot, preparation: Preparation): Promise<ChosenImage> {
  const base = await ensureImage(daemon, undefined, preparation);
  const names = toolchainsFor(await manifestsOf(snapshot));
  if (names.length === 0) return { image: base, warnings: [] };
  const args = { BASE: base.Id, ...packagesOf(names) };
  const tag = tagOf("toolchains", [TOOLCHAINS_DOCKERFILE, args]);
  const making = findOrMake(daemon, tag, async () => {
    await preparation.progress.step(`Adding to the default image, once: ${names.join(", ")}`);
    const tar = packEntries([{ name: "Dockerfile", content: TOOLCHAINS_DOCKERFILE }]);
    return buildImage(daemon, { tag, args, tar, subject: "They" }, preparation);
  });
  return orElse(making, base, `The image lacks this project's toolchains (${names.join(", ")})`, preparation.signal);
}

async function buildDevcontainer(
  daemon: Daemon,
  { path, build }: Required<Pick<Devcontainer, "path" | "build">>,
  { store, base }: Snapshot,
  preparation: Preparation,
): Promise<Image> {
  const git = { gitDir: store };
  const { dockerfile, context, args, target } = build;
  // Most copy nothing, and so need no new build when the project changes.
  const tree = /^\s*(COPY|ADD)\b/im.test(dockerfile) && (await runGit(git, ["rev-parse", `${base}:${context}`])).trim();
  async function* tar(): AsyncGenerator<Uint8Array> {
    const own = Buffer.concat(await Array.fromAsync(packEntries([{ name: OWN_DOCKERFILE, content: dockerfile }])));
    yield tree ? own.subarray(0, -TAR_END_BYTES) : own;
    if (tree) yield* gitOutput(git, ["archive", tree]);
  }
  const tag = tagOf("devcontainer", [build, tree]);
  return findOrMake(daemon, tag, async () => {
    await preparation.progress.step(`Building the image of ${path}`);
    const nextStep = "Mend its Dockerfile, or do without it: --environment universal.";
    const recipe = { tag, args, target, tar: tar(), dockerfile: OWN_DOCKERFILE };
    return buildImage(daemon, { ...recipe, subject: `The image of ${path}`, nextStep }, preparation);
  });
}

/** By copying, as a build would run the image's own programs and triggers with the daemon's network. */
function withAgents(daemon: Daemon, image: Image, preparation: Preparation): Promise<ChosenImage> {
  const { progress, signal } = preparation;
  async function copy(): Promise<Image> {
    const agents = await ensureImage(daemon, undefined, preparation);
    const tag = `localhost/tangle-devcontainer:${shortId(image)}-${shortId(agents)}`;
    const path = `${imageEnvironment(image.Config?.Env ?? []).PATH}:${AGENTS_FOLDER}/bin`;
    return findOrMake(daemon, tag, async () => {
      await progress.step("Adding the agents to the project's image, once");
      await using from = await deriveImage(daemon, agents);
      await using to = await deriveImage(daemon, image);
      await to.put(packEntries([{ name: "opt", type: "directory", mode: 0o755 }]), "/", signal);
      await to.put(await from.get(AGENTS_FOLDER), "/opt", signal);
      return await to.commit(tag, `ENV PATH=${JSON.stringify(path)}`);
    });
  }
  return orElse(copy(), image, "The project's image has only its own agents", signal);
}

/** A Dockerfile runs as root, with whatever network the daemon has. */
function whyUnused(found: Devcontainer, { snapshot, isShared }: Project, home: string): string | undefined {
  if (isShared) return "a server runs only the images that it offers";
  if (!found.build) return found.image ? undefined : "it has neither an image nor a Dockerfile";
  const { sourcePath } = snapshot;
  if (!sourcePath) return "a Dockerfile is built only from a folder that you have trusted";
  const why = whyUntrusted(home, { path: join(sourcePath, found.path), text: found.text });
  return why && `its Dockerfile ${why}. Read both, then run ${trustCommand(folderOf(snapshot) as string)}`;
}

export async function chooseImage(
  daemon: Daemon,
  environment: string | undefined,
  project: Project,
  preparation: Preparation,
): Promise<ChosenImage> {
  const { snapshot } = project;
  if (!isDefault(environment)) return { image: await ensureImage(daemon, environment, preparation), warnings: [] };
  const folders = environment ? [] : foldersUpFrom(snapshot.workdir ?? "");
  const found = await findDevcontainer(folders, (path) => readSnapshotFile(snapshot, path));
  const unused = found && whyUnused(found, project, preparation.home);
  if (!found || unused) {
    const { image, warnings } = await withToolchains(daemon, snapshot, preparation);
    return { image, warnings: found ? [`${found.path} is not used: ${unused}`, ...warnings] : warnings };
  }
  const { path, build, unhonoured } = found;
  checkImageName(found.image);
  const own = await (build
    ? buildDevcontainer(daemon, { path, build }, snapshot, preparation)
    : ensureImage(daemon, found.image, preparation));
  const { image, warnings } = await withAgents(daemon, own, preparation);
  const usual = imageEnvironment(image.Config?.Env ?? []);
  const expand = (value: string): string =>
    value.replace(/\$\{containerEnv:(\w+)(?::([^}]*))?\}/g, (_, name, otherwise = "") => usual[name] ?? otherwise);
  const env = Object.fromEntries(Object.entries(found.env).map(([name, value]) => [name, expand(value)]));
  if (unhonoured.length > 0) warnings.push(`Not honoured in ${path}: ${unhonoured.join(", ")}.`);
  return { image, env, warnings };
}
