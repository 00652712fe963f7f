// Turns every ref into an inline one, so that the engine needs neither the user's files nor their GitHub token.
import { posix } from "node:path";
import { mapBounded } from "../../base/bounded.ts";
import { TangleError } from "../../base/errors.ts";
import { LIMITS } from "../../base/names.ts";
import { checkProfile } from "../../formats/profile/check.ts";
import { mergeProfiles } from "../../formats/profile/merge.ts";
import type { AgentProfile, InlineRef, Ref } from "../../formats/profile/schema.ts";
import { tooLarge } from "../../formats/user-file.ts";
import {
  type FileSource,
  type GithubRef,
  githubSource,
  isGithub,
  loadProfile,
  localSource,
  parseGithub,
  textOf,
} from "./load.ts";

const MAX_FILES = 500;
const isMainFile = (path: string): boolean => /^skill\.md$/i.test(posix.basename(path));

const withoutExtension = (path: string): string => posix.basename(path).replace(/\.(md|markdown|txt)$/i, "");

/** The ref named `pdf` is that skill's SKILL.md, and `pdf/scripts/x.py` is a further file of it. */
async function readSkill(source: FileSource, { warn }: Resolving, givenName?: string): Promise<InlineRef[]> {
  const opened = await source.open();
  const name = givenName ?? withoutExtension(isMainFile(source.path) ? posix.dirname(source.path) : source.path);
  if (opened.kind !== "folder")
    return [{ kind: "inline", name, content: await textOf({ ...source, open: async () => opened }) }];

  const main = opened.children.find(({ path }) => isMainFile(path));
  if (!main) {
    throw new TangleError("FILE_INVALID", `${source.label} is not a skill`, {
      cause: "it has no SKILL.md",
      nextStep: "Name the folder of one skill, or a Markdown file.",
    });
  }
  const refs: InlineRef[] = [{ kind: "inline", name, content: await textOf(main) }];
  const pending = opened.children.filter((child) => child !== main);
  let bytes = 0;
  for (const file of pending) {
    if (pending.length > MAX_FILES)
      throw new TangleError("LIMIT_EXCEEDED", `${source.label} has too many files`, {
        cause: `the limit is ${MAX_FILES}`,
      });
    const found = await file.open();
    if (found.kind === "folder") pending.push(...found.children);
    else if (found.kind === "unusable") warn(`Left ${file.label} out of the skill: it is ${found.reason}`);
    else {
      refs.push({ kind: "inline", name: name + file.path.slice(source.path.length), content: found.text });
      bytes += Buffer.byteLength(found.text);
      if (bytes > LIMITS.profileBytes) throw tooLarge(source.label, LIMITS.profileBytes);
    }
  }
  return refs;
}

const REF_LISTS = ["skills", "tools", "agents", "commands"] as const;
type Role = (typeof REF_LISTS)[number] | "files";

export interface Resolving {
  signal: AbortSignal;
  warn(message: string): void;
}

/** Paths and `github:` sources, as typed after --skills and --tools. */
export interface Attachments {
  skills?: string[];
  tools?: string[];
}

async function read(role: Role, source: FileSource, resolving: Resolving, name?: string): Promise<InlineRef[]> {
  if (role === "skills") return readSkill(source, resolving, name);
  const ownName = role === "tools" || role === "files" ? posix.basename(source.path) : withoutExtension(source.path);
  return [{ kind: "inline", name: name ?? ownName, content: await textOf(source) }];
}

/** In order, as GitHub throttles requests that come at once. */
const gather = async <Item, Found>(items: Item[], find: (item: Item) => Promise<Found[]>): Promise<Found[]> =>
  (await mapBounded(items, 1, find)).flat();

/** A profile that holds only the attachments: local ones inline, and GitHub ones as refs. */
export async function attachmentProfile(attachments: Attachments, resolving: Resolving): Promise<AgentProfile> {
  const resources: AgentProfile["resources"] = {};
  for (const role of ["skills", "tools"] as const) {
    const refs = await gather<string, Ref>([...new Set(attachments[role])], async (typed) =>
      isGithub(typed) ? [parseGithub(typed)] : read(role, localSource(typed), resolving),
    );
    if (refs.length > 0) resources[role] = refs;
  }
  return Object.keys(resources).length > 0 ? { resources } : {};
}

/** A ref that names no repository means the one that the profile itself came from, `origin`. */
export async function inlineRefs(
  profile: AgentProfile,
  resolving: Resolving,
  origin?: GithubRef,
): Promise<AgentProfile> {
  if (!profile.resources) return profile;
  const resources = { ...profile.resources };
  async function inline(role: Role, ref: Ref): Promise<InlineRef[]> {
    if (ref.kind === "inline") return [ref];
    const placed = ref.repository ? ref : { ...ref, repository: origin?.repository, ref: ref.ref ?? origin?.ref };
    try {
      return await read(role, githubSource(placed, resolving.signal), resolving, ref.name);
    } catch (thrown) {
      if (resources.failOnError !== false || resolving.signal.aborted) throw thrown;
      const { message, advice } = TangleError.from(thrown);
      resolving.warn(`${message}: ${advice.cause ?? `HTTP ${advice.status}`}. Going on without it.`);
      return [];
    }
  }
  for (const role of REF_LISTS) resources[role] &&= await gather(resources[role], (ref) => inline(role, ref));
  resources.files &&= await gather(resources.files, async (file) =>
    (await inline("files", file.resource)).map((resource) => ({ ...file, resource })),
  );
  if (typeof resources.instructions === "object")
    [resources.instructions] = await inline("files", resources.instructions);
  return { ...profile, resources };
}

/** The profile at `source` with the attachments added, ready for an engine. */
export async function resolveProfile(
  source: string | undefined,
  attachments: Attachments,
  resolving: Resolving,
): Promise<AgentProfile> {
  const written = source !== undefined ? await loadProfile(source, resolving.signal) : {};
  const origin = source && isGithub(source) ? parseGithub(source) : undefined;
  // Apart, so that a profile's `failOnError: false` never excuses what was asked for by flag.
  const attached = await inlineRefs(await attachmentProfile(attachments, resolving), resolving);
  return checkAssembled(mergeProfiles(await inlineRefs(written, resolving, origin), attached));
}

/** Parts that are each within the limits may not be so together. */
export function checkAssembled(profile: AgentProfile): AgentProfile {
  const name = "The profile with its files";
  if (Buffer.byteLength(JSON.stringify(profile)) > LIMITS.profileBytes) throw tooLarge(name, LIMITS.profileBytes);
  return checkProfile(profile, name);
}
