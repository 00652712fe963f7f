// From a result to its pull request: the branch, the push, and opening or updating it. Each step can be repeated.
import type { About } from "../api/about.ts";
import { TangleError } from "../base/errors.ts";
import { plural } from "../base/format.ts";
import { type AppliedBranch, checkBranchName } from "../workspace/branch/branch.ts";
import { BranchRecords } from "../workspace/branch/record.ts";
import { type FoundRepository, findRepository, resolveCommit } from "../workspace/git/repository.ts";
import {
  type Check,
  checkSection,
  closingLines,
  doubtOf,
  inert,
  lastCheckIn,
  summaryOf,
  withSection,
} from "./description.ts";
import type { Forge, PullRequest } from "./forge.ts";
import { fetchCommit, listRemote, pushBranch } from "./push.ts";
import { askGit, findRemotes, forgeOf, isSameProject, parseItem, type Remote, type Remotes } from "./remotes.ts";
import type { Place } from "./tool.ts";

export interface Destination extends Remotes {
  place: Place;
  repository: FoundRepository;
  forge: Forge;
  defaultBranch: string;
}

export interface Publication extends Omit<Check, "commit"> {
  home: string;
  about: About;
  /** The commit that the work began from. */
  origin: string;
  /** Only some files of what was checked. */
  isPart: boolean;
  options: { branch?: string; base?: string; title?: string; draft?: boolean };
  /** Puts the work on a local branch. */
  applyTo(branch: string, upstream: string | undefined): Promise<AppliedBranch>;
  /** Runs the result's check on a commit that differs from what was checked. */
  checkAgain(commit: string): Promise<Pick<Check, "verdict" | "receipt" | "failure">>;
  onStep(message: string): void;
}

export interface Published extends Pick<PullRequest, "url" | "number" | "title" | "body" | "base"> {
  branch: string;
  commit: string;
  draft: boolean;
  created: boolean;
  /** Why the work counts as unverified. */
  doubt?: string;
  notes: string[];
}

/** `branch` is its name here, and `name` its name on the remote. `tip` is where it is there. */
type Head = { remote: Remote; branch: string; name: string; tip?: string; pull?: PullRequest };

const currentBranch = (place: Place): Promise<string | undefined> =>
  askGit(place, "symbolic-ref", "--quiet", "--short", "HEAD");

/** Whether `ref` has the commit in its history. */
const contains = async (place: Place, ref: string, commit: string): Promise<boolean> =>
  (await askGit(place, "merge-base", "--is-ancestor", commit, ref)) !== undefined;

/** It proves the login too, so `--pr` asks it before anything is spent. */
export async function findDestination(place: Place): Promise<Destination> {
  const repository = await findRepository(place.cwd, place.signal);
  if (!repository) throw new TangleError("SOURCE_INVALID", `${place.cwd} is not in a git repository`);
  const remotes = await findRemotes(place);
  const forge = await forgeOf(remotes.base, place);
  return { ...remotes, place, repository, forge, defaultBranch: await forge.defaultBranch() };
}

async function headOfReviewed({ place, forge, all, base }: Destination, number: number): Promise<Head> {
  const pull = await forge.pullRequest(number);
  const { project: path, branch: name } = pull.head;
  if (!pull.isOpen || !path) throw new TangleError("INVALID_STATE", `Pull request ${number} is no longer open`);
  const url = base.url.replace(base.path, path);
  const remote = all.find((one) => isSameProject(one, { ...base, path })) ?? { ...base, path, name: url, url };
  // A stranger's branch may well be called `main`.
  const branch = all.includes(remote) && name !== pull.base ? name : `pr-${number}`;
  return { remote, branch, name, pull, tip: await fetchCommit(place, remote.name, `refs/heads/${name}`) };
}

async function unusedName({ place, repository, push }: Destination, { turns: [first] }: About): Promise<string> {
  const words =
    first?.title
      .normalize("NFKD")
      .toLowerCase()
      .replace(/\p{M}/gu, "")
      .match(/[a-z\d]+/g) ?? [];
  const slug = [parseItem(first?.issue ?? "")?.number ?? [], words.slice(0, 6)].flat().join("-").slice(0, 50);
  const stem = `${(await resolveCommit(repository.git, "refs/heads/tangle")) ? "tangle-" : "tangle/"}${slug || "work"}`;
  const pushed = await listRemote(place, push.name, `refs/heads/${stem}*`);
  for (let count = 1; ; count++) {
    const name = count === 1 ? stem : `${stem}-${count}`;
    if (!pushed.has(`refs/heads/${name}`) && !(await resolveCommit(repository.git, `refs/heads/${name}`))) return name;
  }
}

async function chooseHead(destination: Destination, { home, about, origin, options }: Publication): Promise<Head> {
  const { place, repository, forge, push: remote } = destination;
  const reviewed = parseItem(about.turns.findLast(({ pullRequest }) => pullRequest)?.pullRequest ?? "");
  if (reviewed && isSameProject(reviewed, forge.project) && !options.branch)
    return headOfReviewed(destination, reviewed.number);
  const records = new BranchRecords(home, repository).all();
  const current = await currentBranch(place);
  const own = records.find(({ lineage }) => lineage === about.lineage)?.branch;
  const isOnOurs = records.some(({ branch }) => branch === current);
  const resumed = isOnOurs && (await contains(place, "HEAD", origin)) ? current : undefined;
  const branch = options.branch ?? own ?? resumed;
  if (!branch) return unusedName(destination, about).then((name) => ({ remote, branch: name, name }));
  await checkBranchName(repository.git, branch);
  const [tip, pull] = await Promise.all([
    fetchCommit(place, remote.name, `refs/heads/${branch}`),
    forge.find(remote, branch),
  ]);
  const isOurs = branch === own || branch === resumed;
  if (tip && !isOurs) {
    const nextStep = pull?.isOpen
      ? `To add to its pull request, start with --from-pr ${pull.number}.`
      : "Give --branch another name.";
    throw new TangleError("CONFLICT", `${remote.name} has a branch ${branch} already`, { nextStep });
  }
  if (!pull || pull.isOpen || (options.branch && !isOurs))
    return { remote, branch, name: branch, tip, pull: pull?.isOpen ? pull : undefined };
  throw new TangleError("INVALID_STATE", `Pull request ${pull.number}, of branch ${branch}, is no longer open`, {
    nextStep: "Open another, from a new branch.",
    details: { branch: await unusedName(destination, about) },
  });
}

/** The branch that the user is on, if the forge has it with the commit that the work began from; else the default. */
async function chooseBase({ place, base, defaultBranch }: Destination, origin: string, head: Head): Promise<string> {
  const current = await currentBranch(place);
  const has = (branch: string): Promise<boolean> => contains(place, `refs/remotes/${base.name}/${branch}`, origin);
  if (!current || current === head.branch || (await has(defaultBranch)) || !(await has(current))) return defaultBranch;
  return (await listRemote(place, base.name, `refs/heads/${current}`)).size > 0 ? current : defaultBranch;
}

export async function publish(destination: Destination, publication: Publication): Promise<Published> {
  const { place, repository, forge } = destination;
  const { about, origin, options, onStep } = publication;
  const head = await chooseHead(destination, publication);
  const { remote, branch, pull } = head;
  const base = options.base ?? pull?.base ?? (await chooseBase(destination, origin, head));
  const { commit, isExact, partial, notes } = await publication.applyTo(branch, head.tip);
  const { receipt } = publication;
  const isAsChecked = !receipt || (isExact && !partial && !publication.isPart && !receipt.source.uncommitted);
  const check = { ...publication, commit, ...(!isAsChecked && (await publication.checkAgain(commit))) };
  onStep(`Pushing ${branch}`);
  await pushBranch(place, repository, remote.name, branch, head.name);

  const doubt = doubtOf(check);
  const last = lastCheckIn(pull?.body ?? "");
  // A draft that a person made stays one.
  const isTheirDraft = options.draft || (pull?.isDraft && !last.madeDraft);
  const isDraft = Boolean(doubt || isTheirDraft);
  const closing = closingLines(about.turns, forge.project, pull?.body);
  const body = withSection(
    pull?.body ?? summaryOf(about.turns),
    closing,
    checkSection(check, isDraft && !isTheirDraft),
  );
  const title = options.title ?? pull?.title ?? inert(about.turns[0]?.title || branch);
  const wanted = { title, body, base, isDraft };
  onStep(`${pull ? "Updating" : "Opening"} the pull request`);
  // The verdict comes first, as the page must not go on showing that of an earlier commit.
  if (pull) await forge.update(pull, wanted);
  if (pull && last.commit !== commit) {
    await forge.comment(pull, `Pushed ${commit}.\n\n${summaryOf(about.turns.slice(-1))}`).catch((thrown) => {
      notes.push(`The comment about this push was not added. ${TangleError.from(thrown).summary}`);
    });
  }
  const { url, number } = pull ?? (await forge.open({ ...wanted, head: remote, branch: head.name }));
  const unpushed = pull
    ? 0
    : Number(await askGit(place, "rev-list", "--count", `refs/remotes/${destination.base.name}/${base}..${origin}`));
  if (unpushed > 0) notes.push(`It also has ${plural(unpushed, "commit")} of yours that ${base} lacks.`);
  return { url, number, title, body, base, branch, commit, draft: isDraft, created: !pull, doubt, notes };
}
