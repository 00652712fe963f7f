// What we ask of GitHub or GitLab. Each is reached through the user's own command-line tool, with its login.

/** `path` is `owner/name`, or a longer one on GitLab. */
export interface Project {
  host: string;
  path: string;
}

export interface Comment {
  author: string;
  text: string;
}

export interface Issue extends Comment {
  number: number;
  url: string;
  title: string;
  isClosed: boolean;
  comments: Comment[];
}

export interface PullRequest {
  number: number;
  url: string;
  title: string;
  body: string;
  isOpen: boolean;
  isDraft: boolean;
  /** The branch that it brings. `project` is absent if that fork was deleted. */
  head: { project?: string; branch: string; commit: string };
  base: string;
  /** For the calls that take no number: its node's id on GitHub, and its latest pipeline's path on GitLab. */
  handle?: string;
}

export interface Feedback {
  /** The unresolved ones. One with no `path` is about the whole change. */
  threads: { path?: string; line?: number; excerpt?: string; comments: Comment[] }[];
  failedChecks: { name: string; output: string }[];
}

export type Proposal = Pick<PullRequest, "title" | "body" | "isDraft" | "base"> & { head: Project; branch: string };

export interface Forge {
  project: Project;
  /** The ref under which the project has a pull request's head. */
  refOf(pullRequest: number): string;
  /** It also proves the login. */
  defaultBranch(): Promise<string>;
  issue(number: number): Promise<Issue>;
  pullRequest(number: number): Promise<PullRequest>;
  feedback(pullRequest: PullRequest): Promise<Feedback>;
  /** The latest from that branch, open or not. */
  find(head: Project, branch: string): Promise<PullRequest | undefined>;
  open(proposal: Proposal): Promise<PullRequest>;
  update(pullRequest: PullRequest, wanted: Pick<PullRequest, "title" | "body" | "isDraft" | "base">): Promise<void>;
  comment(pullRequest: PullRequest, text: string): Promise<void>;
}
