// Which project a repository's remotes, an address or a number stand for.
import { TangleError } from "../base/errors.ts";
import type { Forge, Project } from "./forge.ts";
import { github } from "./github.ts";
import { gitlab } from "./gitlab.ts";
import { type Place, runTool } from "./tool.ts";

export interface Remote extends Project {
  /** What git takes for it: a remote's name, or an address. */
  name: string;
  url: string;
}

export interface Remotes {
  all: Remote[];
  /** Where issues and pull requests are. */
  base: Remote;
  /** Where the user's branches go, which may be their fork. */
  push: Remote;
}

const ITEM_URL =
  /^https?:\/\/([^/@]+)\/([\w.-]+(?:\/[\w.-]+)+?)\/(?:-\/)?(issues|work_items|pull|merge_requests)\/(\d+)(?:[/?#]|$)/;
const REMOTE_URL =
  /^(?:(\w+):\/\/(?:[^/]*@)?([\w.-]+)(:\d+)?\/|(?:[^/@]*@)?(\w[\w.-]+):\/?)((?:[\w.-]+\/)+[\w.-]+?)(?:\.git)?\/*$/;

export const isSameProject = (a: Project, b: Project): boolean =>
  `${a.host}/${a.path}`.toLowerCase() === `${b.host}/${b.path}`.toLowerCase();

/** The output of a git command that may fail. */
export async function askGit(place: Place, ...args: string[]): Promise<string | undefined> {
  const { exitCode, stdout } = await runTool(place, ["git", ...args]);
  return exitCode === 0 ? stdout.trim() : undefined;
}

async function projectAt(place: Place, url: string | undefined): Promise<Project | undefined> {
  const [, scheme = "ssh", named, port = "", short, path] = REMOTE_URL.exec(url ?? "") ?? [];
  const host = named ?? short;
  if (!host || !path) return undefined;
  if (scheme !== "ssh") return { host: host.replace(/^www\./, "") + port, path };
  // People with two accounts give each an alias in their ssh config.
  const config = Bun.which("ssh") ? (await runTool(place, ["ssh", "-G", "--", host])).stdout : "";
  const real = /^hostname (\S+\.[a-z]+)$/m.exec(config)?.[1] ?? host;
  return { host: real.replace(/^(alt)?ssh\./, ""), path };
}

export async function findRemotes(place: Place): Promise<Remotes> {
  const lines = (await askGit(place, "config", "--get-regexp", "^remote\\."))?.split("\n") ?? [];
  const settings = new Map(lines.map((line) => line.split(/ (.*)/, 2) as [string, string]));
  const all: Remote[] = [];
  for (const [key, url] of settings) {
    const name = /^remote\.([^-].*)\.url$/.exec(key)?.[1];
    // An address such as `gh:owner/name` means something only after git has rewritten it.
    const isShorthand = name && !/^[^/]*[.@]|:\/\//.test(url);
    const project =
      name && (await projectAt(place, isShorthand ? await askGit(place, "remote", "get-url", name) : url));
    if (project) all.push({ ...project, name, url });
  }
  const named = (name: string | undefined): Remote | undefined => all.find((remote) => remote.name === name);
  const push = named(settings.get("remote.pushdefault")) ?? named("origin") ?? all[0];
  const chosen = all.find(({ name }) => settings.get(`remote.${name}.gh-resolved`) === "base");
  if (push) return { all, push, base: chosen ?? named("upstream") ?? push };
  throw new TangleError("SOURCE_INVALID", `${place.cwd} has no git remote on GitHub or GitLab`, {
    nextStep: "Add one with `git remote add origin <address>`.",
  });
}

export async function forgeOf(project: Project, place: Place): Promise<Forge> {
  const { host } = project;
  const hasLogin = async (): Promise<boolean> =>
    Boolean(Bun.which("glab")) &&
    (await runTool(place, ["glab", "auth", "status", `--hostname=${host}`])).exitCode === 0;
  const isGitLab = /gitlab/.test(host) || (!/github|\.ghe\.com$/.test(host) && (await hasLogin()));
  return (isGitLab ? gitlab : github)({ host, path: project.path }, place);
}

export function parseItem(url: string): (Project & { number: number; isIssue: boolean }) | undefined {
  const [, host, path, kind, number] = ITEM_URL.exec(url) ?? [];
  if (!host || !path) return undefined;
  return { host: host.replace(/^www\./, ""), path, number: Number(number), isIssue: !/^(pull|merge)/.test(kind ?? "") };
}

/** The issue or pull request that the user typed after `flag`: a number in this repository's project, or an address. */
export async function findItem(place: Place, flag: string, typed: string): Promise<{ forge: Forge; number: number }> {
  const item = parseItem(typed);
  const number = item?.number ?? Number(/^[#!]?(\d{1,9})$/.exec(typed)?.[1]);
  if (!number || (item && item.isIssue !== (flag === "--issue"))) {
    const kind = flag === "--issue" ? "an issue" : "a pull request";
    throw new TangleError("USAGE", `Invalid value for ${flag}`, {
      cause: `it must be the number or address of ${kind}`,
    });
  }
  return { forge: await forgeOf(item ?? (await findRemotes(place)).base, place), number };
}
