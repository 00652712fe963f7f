// A task's own image. The guest and the agents come in shared, read-only volumes, so nothing is copied for each task.
import { createReadStream, readlinkSync, realpathSync } from "node:fs";
import { join, posix } from "node:path";
import { TangleError } from "../../base/errors.ts";
import { pick } from "../../base/fields.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import { tryRead } from "../../base/try-read.ts";
import { readUserTextSync } from "../../formats/user-file.ts";
import { packEntries, packTrees } from "../../workspace/tree/archive.ts";
import { ancestorsOf, onDisk } from "../../workspace/tree/paths.ts";
import { walkTree } from "../../workspace/tree/walk.ts";
import type { Preparation, PreparedTask, TaskRequirements } from "../driver.ts";
import { checkImageName, imageEnvironment } from "../image.ts";
import { guestVersion, provideGuest } from "../linux-guest/provide.ts";
import type { Machine } from "./container.ts";
import { type Daemon, findDaemon } from "./daemon.ts";
import { type Draft, deriveImage } from "./derive-image.ts";
import { platformOf } from "./guest-image.ts";
import { buildImage, ensureImage, findOrMake, type Image, shortId, tagOf } from "./images.ts";
import { AGENTS_FOLDER } from "./project-image.ts";

const GUEST_FOLDER = "/.tangle";
const VOLUME_PREFIX = "tangle-shared-";

/** Docker's client, and not its daemon, reads .dockerignore. The last pattern that matches decides. */
function unignored(root: string): (path: string) => boolean {
  const lines = (tryRead(() => readUserTextSync(join(root, ".dockerignore"))) ?? "").split("\n");
  const rules = lines
    .filter((line) => line.trim() && !line.startsWith("#"))
    .map((line) => line.trim())
    .map((line) => ({
      keeps: line.startsWith("!"),
      glob: new Bun.Glob(posix.normalize(line.replace(/^!\s*/, "")).replace(/^\/|\/$/g, "")),
    }));
  return (path) =>
    path === "Dockerfile" ||
    (rules.findLast(({ glob }) => [path, ...ancestorsOf(path)].some((one) => glob.match(one)))?.keeps ?? true);
}

async function build(daemon: Daemon, task: TaskRequirements, preparation: Preparation): Promise<Image> {
  const root = realpathSync(join(task.folder, "environment"));
  const only = unignored(root);
  const hasher = new Bun.SHA256();
  for await (const { path, stats } of walkTree(root)) {
    if (!only(path)) continue;
    const file = onDisk(root, path);
    hasher.update(JSON.stringify([path, stats.mode, stats.isFile() ? stats.size : 0]));
    if (stats.isSymbolicLink()) hasher.update(readlinkSync(file));
    if (stats.isFile()) for await (const bytes of createReadStream(file)) hasher.update(bytes);
  }
  const tag = tagOf("task", hasher.digest("hex"));
  const isOffline = task.buildsOffline;
  const nextStep = isOffline ? "With --network none or --allow-host, a build has no network." : undefined;
  return findOrMake(daemon, tag, () => {
    const recipe = { tag, args: {}, tar: packTrees([{ root, only }]), isOffline, nextStep };
    return buildImage(daemon, { ...recipe, subject: join(root, "Dockerfile") }, preparation);
  });
}

/** The mark is written last, so that a filling which was cut short is done again. */
function fillOnce(draft: Draft, mark: string, fill: () => Promise<unknown>, signal: AbortSignal): Promise<boolean> {
  return oneAtATime(`volume ${mark}`, async () => {
    if (await draft.has(mark)) return false;
    await fill();
    await draft.put(packEntries([{ name: posix.basename(mark), content: "" }]), posix.dirname(mark), signal);
    return true;
  });
}

/** Those of other versions. One that a container has is refused, and stays. */
async function removeOthers(daemon: Daemon, volume: string): Promise<void> {
  const kind = volume.slice(0, volume.indexOf("-", VOLUME_PREFIX.length) + 1);
  const { Volumes } = await daemon.json<{ Volumes: { Name: string }[] | null }>("GET", "/volumes");
  for (const { Name } of Volumes ?? [])
    if (Name.startsWith(kind) && Name !== volume) await daemon.json("DELETE", `/volumes/${Name}`).catch(() => {});
}

export async function prepareTask(task: TaskRequirements, preparation: Preparation): Promise<PreparedTask> {
  const { signal } = preparation;
  const daemon = await findDaemon(preparation.caller);
  checkImageName(task.image);
  const making = { ...preparation, signal: AbortSignal.any([signal, AbortSignal.timeout(task.buildTimeoutMs)]) };
  const image = await (task.image ? ensureImage(daemon, task.image, making) : build(daemon, task, making));
  const { User, WorkingDir, Entrypoint, Env } = image.Config ?? {};
  if (User && !/^(root|0)(:(root|0))?$/.test(User))
    throw new TangleError("UNSUPPORTED", `Its image's USER (${User}) cannot be honoured: a task runs as root`);
  const warnings = Entrypoint?.length
    ? [`An image's ENTRYPOINT (${Entrypoint[0]}) is not run, though Harbor runs it`]
    : [];

  const agents = task.hasAgents ? await ensureImage(daemon, undefined, preparation) : undefined;
  const guestVolume = `${VOLUME_PREFIX}guest-${await guestVersion()}`;
  const agentsVolume = agents && `${VOLUME_PREFIX}agents-${shortId(agents)}`;
  // Without nocopy, the daemon would fill a new volume from the task's image, for every other task to run.
  const mounts = [`${guestVolume}:${GUEST_FOLDER}:nocopy`];
  if (agentsVolume) mounts.push(`${agentsVolume}:${AGENTS_FOLDER}:nocopy`);
  await using draft = await deriveImage(daemon, image, mounts);
  const platform = await platformOf(draft, image);
  async function addGuest(): Promise<void> {
    const file = await provideGuest(platform, preparation);
    const entry = { name: platform, mode: 0o755, file, size: Bun.file(file).size };
    await draft.put(packEntries([entry]), GUEST_FOLDER, signal);
  }
  async function addAgents(): Promise<void> {
    await using from = await deriveImage(daemon, agents as Image);
    await draft.put(await from.get(`${AGENTS_FOLDER}/.`), AGENTS_FOLDER, signal);
  }
  const program = `${GUEST_FOLDER}/${platform}`;
  if (await fillOnce(draft, `${program}.whole`, addGuest, signal)) await removeOthers(daemon, guestVolume);
  if (agentsVolume && (await fillOnce(draft, `${AGENTS_FOLDER}/.whole`, addAgents, signal)))
    await removeOthers(daemon, agentsVolume);

  const env = imageEnvironment(Env ?? []);
  const machine: Machine = {
    endpoint: daemon.endpoint,
    imageId: image.Id,
    env: { USER: "root", ...(agents && { PATH: `${env.PATH}:${AGENTS_FOLDER}/bin` }) },
    task: {
      workdir: task.workdir ?? (WorkingDir || "/"),
      hasOwnTests: await draft.has("/tests"),
      home: Env?.find((pair) => pair.startsWith("HOME="))?.slice(5) ?? "/root",
      program,
      mounts: mounts.map((mount) => `${mount},ro`),
    },
  };
  return {
    machine,
    // These would otherwise be the user's own.
    env: pick(env, ["TZ", "LANG"]) as Record<string, string>,
    copies: task.copies,
    folders: [],
    warnings,
  };
}
