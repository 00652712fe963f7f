import { DEFAULT_ENVIRONMENT, type Environment } from "../../api/environment.ts";
import { TangleError } from "../../base/errors.ts";
import { JsonLines } from "../../base/json-lines.ts";
import { AGENT_PACKAGES, npmArguments } from "../../base/names.ts";
import { oneAtATime } from "../../base/one-at-a-time.ts";
import { shellQuote } from "../../base/shell.ts";
import { Tail } from "../../base/tail.ts";
import { packEntries } from "../../workspace/tree/archive.ts";
import type { Preparation } from "../driver.ts";
import { ifMissing, statusOf } from "../image.ts";
import type { Daemon } from "./daemon.ts";
import DOCKERFILE from "./default.Dockerfile" with { type: "text" };

export const GUEST_REPOSITORY = "localhost/tangle-guest";

const AGENTS = npmArguments(Object.values(AGENT_PACKAGES));
/** The tag follows the recipe, so that a version of tangle with newer agents builds its own. */
export const tagOf = (name: string, recipe: unknown): string =>
  `localhost/tangle-${name}:${Bun.SHA256.hash(JSON.stringify(recipe), "hex").slice(0, 12)}`;
const DEFAULT_IMAGE = tagOf(DEFAULT_ENVIRONMENT, [DOCKERFILE, AGENTS]);

export interface Image {
  Id: string;
  Os: string;
  Architecture: string;
  Size: number;
  Config?: {
    Env?: string[] | null;
    Labels?: Record<string, string>;
    User?: string;
    WorkingDir?: string;
    Entrypoint?: string[] | null;
  };
}

interface Report {
  stream?: string;
  status?: string;
  id?: string;
  progress?: string;
  error?: string;
}

export const isDefault = (environment?: string): boolean => !environment || environment === DEFAULT_ENVIRONMENT;

export function findImage(daemon: Daemon, environment?: string): Promise<Image | undefined> {
  const name = isDefault(environment) ? DEFAULT_IMAGE : environment;
  return daemon.json<Image>("GET", `/images/${name}/json`).catch(ifMissing);
}

/** Shows a pull or a build as it goes. Gives what went wrong, which these report inside a 200. */
async function follow(
  start: Promise<AsyncIterable<Uint8Array>>,
  { progress, signal }: Preparation,
): Promise<string | undefined> {
  const lines = new JsonLines();
  const output = new Tail(1000);
  try {
    for await (const bytes of await start) {
      for (const { stream, status, id, progress: bar, error } of lines.feed(bytes) as Report[]) {
        if (error) return `${output.text()}${error}`.trim();
        if (stream) output.add(Buffer.from(stream));
        if (stream || status) await progress.output(stream ?? `${[id, status, bar].filter(Boolean).join(" ")}\n`);
      }
    }
    return undefined;
  } catch (thrown) {
    signal.throwIfAborted();
    if (thrown instanceof TangleError && !statusOf(thrown)) throw thrown;
    return TangleError.from(thrown).advice.cause;
  }
}

export const shortId = ({ Id }: Image): string => Id.replace("sha256:", "").slice(0, 16);

export const findOrMake = (daemon: Daemon, name: string, make: () => Promise<Image>): Promise<Image> =>
  oneAtATime(`image ${daemon.endpoint.host} ${name}`, async () => (await findImage(daemon, name)) ?? make());

interface Build {
  tag: string;
  tar: AsyncIterable<Uint8Array>;
  args: Record<string, string | undefined>;
  dockerfile?: string;
  target?: string;
  isOffline?: boolean;
  /** These are for the error. */
  subject: string;
  nextStep?: string;
  fix?: string;
}

export async function buildImage(daemon: Daemon, build: Build, preparation: Preparation): Promise<Image> {
  const { tag, tar, args, dockerfile, target, isOffline, subject, nextStep, fix } = build;
  const networkmode = isOffline ? "none" : undefined;
  const query = { t: tag, buildargs: JSON.stringify(args), forcerm: "1", dockerfile, target, networkmode };
  const cause = await follow(daemon.open("POST", "/build", { query, tar, signal: preparation.signal }), preparation);
  const image = cause === undefined && (await findImage(daemon, tag));
  if (image) return image;
  throw new TangleError("RUNTIME_UNAVAILABLE", `${subject} could not be built`, { cause, nextStep, fix });
}

export async function buildDefaultImage(daemon: Daemon, preparation: Preparation, base?: string): Promise<Image> {
  await preparation.progress.step("Building the default image, which takes a few minutes once");
  const build = {
    tag: DEFAULT_IMAGE,
    tar: packEntries([{ name: "Dockerfile", content: DOCKERFILE }]),
    args: { BASE: base ?? (preparation.caller.TANGLE_BASE_IMAGE || undefined), AGENTS },
    subject: "The default image",
    nextStep: "It needs the network. Try again, build on another base, or name your own image with --environment.",
    fix: "tangle environments build --base <image>",
  };
  return buildImage(daemon, build, preparation);
}

async function pullImage(daemon: Daemon, name: string, preparation: Preparation): Promise<Image> {
  const { progress, signal } = preparation;
  await progress.step(`Pulling ${name}`);
  // With no tag at all, the API pulls every tag.
  const fromImage = /[:@][^/]*$/.test(name) ? name : `${name}:latest`;
  const cause = await follow(daemon.open("POST", "/images/create", { query: { fromImage }, signal }), preparation);
  const image = await findImage(daemon, name);
  if (image) return image;
  throw new TangleError("RUNTIME_UNAVAILABLE", `There is no image ${name}, and it could not be pulled`, {
    cause,
    nextStep: "Check its name. Pull a private image yourself first: tangle does not use your registry logins.",
    fix: `${daemon.name.toLowerCase()} pull ${shellQuote(name)}`,
  });
}

/** The environment's image, built or pulled if the daemon does not have it. */
export function ensureImage(daemon: Daemon, environment: string | undefined, preparation: Preparation): Promise<Image> {
  return environment && !isDefault(environment)
    ? findOrMake(daemon, environment, () => pullImage(daemon, environment, preparation))
    : findOrMake(daemon, DEFAULT_IMAGE, () => buildDefaultImage(daemon, preparation));
}

const describe = (name: string, sizeBytes: number | undefined): Environment => ({
  name,
  image: name,
  default: false,
  ready: true,
  sizeBytes,
  runtimes: ["docker"],
});

export const describeDefault = (image: Image | undefined): Environment => ({
  ...describe(DEFAULT_ENVIRONMENT, image?.Size),
  image: DEFAULT_IMAGE,
  default: true,
  ready: image !== undefined,
});

/** The default, built or not, then the daemon's own images. */
export async function listEnvironments(daemon: Daemon): Promise<Environment[]> {
  const images = await daemon.json<{ RepoTags: string[] | null; Size: number }[]>("GET", "/images/json");
  const sizes = new Map(images.flatMap(({ RepoTags, Size }) => (RepoTags ?? []).map((tag) => [tag, Size] as const)));
  const names = [...sizes.keys()]
    .filter((tag) => !/^(<none>|localhost\/tangle-(guest|universal|toolchains|devcontainer|task):)/.test(tag))
    .sort();
  return [describeDefault(await findImage(daemon)), ...names.map((name) => describe(name, sizes.get(name)))];
}
