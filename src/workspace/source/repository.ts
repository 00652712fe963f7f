// What a sandbox is told of the user's repository. Addresses, hooks and the rest of its config stay behind.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { CallerEnv } from "../../base/local-engine.ts";
import { tryRead } from "../../base/try-read.ts";
import { diffIndex, type PathChange } from "../git/objects.ts";
import { type FoundRepository, isAncestor, resolveCommit } from "../git/repository.ts";
import { type Git, gitFields, ignoreGitError, linesOf, runGit, tryGit } from "../git/run.ts";
import { stampOf } from "../tree/stamp.ts";
import { namesIn, statAt } from "../tree/walk.ts";
import { COPIED_SETTINGS, type SharedFacts } from "./upload.ts";

export interface SourceRepository extends FoundRepository, SharedFacts {
  /** A partial clone's packs, which change when it fetches what it lacked. */
  promisorPacks?: string[];
  /** What its index has that HEAD has not. Absent where that index is not at hand. */
  staged?: PathChange[];
  /** Its sparse-checkout patterns, and the attributes that are in no commit. */
  sparse?: string;
  attributes?: string;
}

interface Ref {
  id: string;
  name: string;
  /** What a symbolic ref stands for. */
  target: string;
  upstream: string;
  remote: string;
  remoteRef: string;
}

const REF_FORMAT = "%(objectname) %(refname) %(symref) %(upstream) %(upstream:remoteref) %(upstream:remotename)";
const USUAL_DEFAULTS = ["main", "master", "trunk", "develop"];

const textOf = (...path: string[]): string | undefined => tryRead(() => readFileSync(join(...path), "utf8"));

async function listRefs(git: Git): Promise<Map<string, Ref>> {
  const output = await runGit(git, [
    "for-each-ref",
    `--format=${REF_FORMAT}`,
    "refs/heads",
    "refs/remotes",
    "refs/tags",
  ]);
  const refs = linesOf(output).map((line): Ref => {
    const [id = "", name = "", target = "", upstream = "", remoteRef = "", remote = ""] = line.split(" ");
    return { id, name, target, upstream, remote, remoteRef };
  });
  return new Map(refs.map((ref) => [ref.name, ref]));
}

async function readSettings(git: Git): Promise<Map<string, string>> {
  const names = [...COPIED_SETTINGS.map((name) => `core.${name}`), "core.attributesfile", "init.defaultbranch"];
  const fields = await gitFields(git, ["config", "-z", "--get-regexp", `^(${names.join("|")})$`]).catch(ignoreGitError);
  return new Map(fields?.map((field) => [field.split("\n")[0] ?? "", field.split("\n")[1] ?? "true"]));
}

/** The default branch, here and on its remote, and the upstream of the one that is checked out. */
function chooseBranches(refs: Map<string, Ref>, own: Ref | undefined, preferred = "main"): Ref[] {
  const remotes = [own?.remote, "origin", "upstream"].filter(Boolean);
  const remoteHead = remotes.map((remote) => refs.get(`refs/remotes/${remote}/HEAD`)).find((ref) => ref?.target);
  const namesOf = (name: string): string[] => [
    `refs/heads/${name}`,
    ...remotes.map((remote) => `refs/remotes/${remote}/${name}`),
  ];
  const name =
    remoteHead?.target.slice(remoteHead.name.length - "HEAD".length) ??
    [preferred, ...USUAL_DEFAULTS].find((one) => namesOf(one).some((full) => refs.has(full)));
  const wanted = [...(name ? namesOf(name) : []), own?.upstream, remoteHead?.name];
  return [...new Set(wanted)].flatMap((full) => refs.get(full ?? "") ?? []).filter((ref) => ref !== own);
}

/** An old commit is checked out in order to work on the past, as a benchmark does. Later work would give the answer away. */
async function isInThePast(git: Git, head: string, branches: Ref[]): Promise<boolean> {
  const later = branches.filter(({ id }) => id !== head);
  return (await Promise.all(later.map(({ id }) => isAncestor(git, head, id)))).includes(true);
}

export async function describeRepository(found: FoundRepository, caller: CallerEnv): Promise<SourceRepository> {
  const git = { ...found.git, caller };
  const [head, branch, refs, config] = await Promise.all([
    resolveCommit(git, "HEAD"),
    tryGit(git, ["symbolic-ref", "--quiet", "HEAD"]),
    listRefs(git),
    readSettings(git),
  ]);
  const own = refs.get(branch ?? "");
  const others = head ? chooseBranches(refs, own, config.get("init.defaultbranch")) : [];
  const [isPast, staged] = await Promise.all([
    head && !branch && isInThePast(git, head, others),
    head && statAt(found.ownDir, "index") ? diffIndex(git, head).catch(ignoreGitError) : undefined,
  ]);
  const branches = isPast ? [] : others;
  const tracking = [own ?? [], branches]
    .flat()
    .filter(({ upstream }) => branches.some(({ name }) => name === upstream));
  const settings = COPIED_SETTINGS.map((name) => [name, config.get(`core.${name}`)?.toLowerCase() ?? ""]);
  const { HOME = "/", XDG_CONFIG_HOME = join(HOME, ".config") } = caller;
  const globalAttributes =
    config.get("core.attributesfile")?.replace(/^~(?=\/)/, HOME) ?? join(XDG_CONFIG_HOME, "git/attributes");
  const promisorPacks = namesIn(found.commonDir, "objects/pack").filter((name) => name.endsWith(".promisor"));
  return {
    ...found,
    head,
    branch,
    staged,
    promisorPacks,
    isPartial: promisorPacks.length > 0,
    tags: [...refs.values()].filter(({ name }) => name.startsWith("refs/tags/")).map(({ id, name }) => `${id} ${name}`),
    branches: branches.map(({ id, name, target }) => ({ id, name, target: target || undefined })),
    tracking: tracking.map(({ name, remote, remoteRef }) => ({ name, remote, remoteRef })),
    settings: Object.fromEntries(settings.filter(([, value]) => /^\w+$/.test(value ?? ""))),
    shallow: linesOf(textOf(found.commonDir, "shallow")?.trim() ?? ""),
    sparse: textOf(found.ownDir, "info/sparse-checkout"),
    attributes: [textOf(globalAttributes), textOf(found.commonDir, "info/attributes")].filter(Boolean).join("\n"),
  };
}

/** Whether `core.autocrlf` is on, in any of git's spellings. */
export const convertsLineEndings = ({ settings }: SharedFacts): boolean =>
  /^(true|yes|on|1|input)$/.test(settings?.autocrlf ?? "");

export interface Activity {
  /** Changes when git checks out, commits, stages or resets. */
  stamp: string;
  /** Git holds the index's lock, as it does while it writes the working tree. */
  isLocked: boolean;
}

export const activityIn = ({ ownDir }: FoundRepository): Activity => ({
  stamp: ["HEAD", "index", "logs/HEAD"].map((name) => stampOf(statAt(ownDir, name))).join(),
  isLocked: statAt(ownDir, "index.lock") !== undefined,
});
