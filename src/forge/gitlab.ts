// GitLab, through `glab api`. Its merge requests are our pull requests.
import type { Comment, Feedback, Forge, Project, PullRequest } from "./forge.ts";
import { allPages, apiOf, type Place } from "./tool.ts";

interface Note {
  author: { username: string };
  body?: string;
  description?: string | null;
  system?: boolean;
  resolvable?: boolean;
  resolved?: boolean;
  position?: { new_path: string; new_line: number | null };
}

type Posted = Note & { iid: number; web_url: string; title: string; state: string };
type Found = { id: number; default_branch: string; path_with_namespace: string };

interface MergeRequest extends Posted {
  draft: boolean;
  sha: string;
  source_branch: string;
  target_branch: string;
  source_project_id: number | null;
  head_pipeline?: { id: number; project_id: number } | null;
}

const DRAFT_PREFIX = /^\s*(draft:|\[draft\]|\(draft\))\s*/i;

const commentOf = ({ author, body, description }: Note): Comment => ({
  author: author.username,
  text: body ?? description ?? "",
});
const titled = (title: string, isDraft: boolean): string => (isDraft ? `Draft: ${title}` : title);
const pathOf = ({ path }: Project): string => `projects/${encodeURIComponent(path)}`;

export function gitlab(project: Project, place: Place): Forge {
  const api = apiOf("glab", project.host, place);
  const own = pathOf(project);

  async function pullRequestOf(request: MergeRequest): Promise<PullRequest> {
    const { iid: number, web_url: url, source_project_id: sourceId, head_pipeline: pipeline } = request;
    const source = sourceId ? await api<Found>("GET", `projects/${sourceId}`) : undefined;
    return {
      ...{ number, url, title: request.title.replace(DRAFT_PREFIX, ""), body: request.description ?? "" },
      ...{ isOpen: request.state === "opened", isDraft: request.draft, base: request.target_branch },
      head: { project: source?.path_with_namespace, branch: request.source_branch, commit: request.sha },
      handle: pipeline ? `${pipeline.project_id}/pipelines/${pipeline.id}` : undefined,
    };
  }

  async function failedChecksOf({ handle: pipeline }: PullRequest): Promise<Feedback["failedChecks"]> {
    type Job = { id: number; name: string; allow_failure: boolean };
    const jobs = pipeline ? await allPages<Job>(api, `projects/${pipeline}/jobs?scope=failed`) : [];
    const traceOf = (id: number): Promise<string> =>
      api<string>("GET", `projects/${pipeline?.split("/")[0]}/jobs/${id}/trace`).catch(() => "");
    const failed = jobs.filter(({ allow_failure }) => !allow_failure);
    return Array.fromAsync(failed, async ({ id, name }) => ({ name, output: await traceOf(id) }));
  }

  return {
    project,
    refOf: (number) => `refs/merge-requests/${number}/head`,
    defaultBranch: async () => (await api<Found>("GET", own)).default_branch,
    async issue(number) {
      const issue = await api<Posted>("GET", `${own}/issues/${number}`);
      const notes = await allPages<Note>(api, `${own}/issues/${number}/notes?sort=asc`);
      const comments = notes.filter(({ system }) => !system).map(commentOf);
      return {
        number,
        url: issue.web_url,
        title: issue.title,
        isClosed: issue.state === "closed",
        ...commentOf(issue),
        comments,
      };
    },
    pullRequest: async (number) => pullRequestOf(await api("GET", `${own}/merge_requests/${number}`)),
    async feedback(request) {
      const discussions = await allPages<{ notes: Note[] }>(api, `${own}/merge_requests/${request.number}/discussions`);
      const open = discussions.filter(({ notes }) => notes.some(({ resolvable, resolved }) => resolvable && !resolved));
      const threads = open.map(({ notes }) => {
        const { new_path: path, new_line: line } = notes[0]?.position ?? {};
        return { path, line: line ?? undefined, comments: notes.filter(({ system }) => !system).map(commentOf) };
      });
      return { threads, failedChecks: await failedChecksOf(request) };
    },
    async find(head, branch) {
      const { id } = await api<Found>("GET", pathOf(head));
      const all = await api<MergeRequest[]>("GET", `${own}/merge_requests?source_branch=${encodeURIComponent(branch)}`);
      const requests = all.filter(({ source_project_id }) => source_project_id === id);
      const found = requests.find(({ state }) => state === "opened") ?? requests[0];
      return found && pullRequestOf(found);
    },
    async open({ title, body: description, base, head, branch, isDraft }) {
      const { id: target_project_id } = await api<Found>("GET", own);
      const fields = { title: titled(title, isDraft), description, source_branch: branch, target_branch: base };
      return pullRequestOf(await api("POST", `${pathOf(head)}/merge_requests`, { ...fields, target_project_id }));
    },
    update: ({ number }, { title, body: description, base, isDraft }) =>
      api("PUT", `${own}/merge_requests/${number}`, {
        title: titled(title, isDraft),
        description,
        target_branch: base,
      }),
    comment: ({ number }, body) => api("POST", `${own}/merge_requests/${number}/notes`, { body }),
  };
}
