// GitHub and GitHub Enterprise Server, through `gh api`.
import { TangleError } from "../base/errors.ts";
import type { Comment, Feedback, Forge, Project, PullRequest } from "./forge.ts";
import { type Api, allPages, apiOf, type Place } from "./tool.ts";

type Login = { login: string } | null;
type Written = { user?: Login; author?: Login; body?: string | null };
type Posted = Written & { number: number; html_url: string; title: string; state: string };

interface Pull extends Posted {
  node_id: string;
  draft?: boolean;
  head: { ref: string; sha: string; repo: { full_name: string } | null };
  base: { ref: string };
}

interface Reviews {
  latestReviews: { nodes: (Written & { state: string; commit: { oid: string } | null })[] };
  reviewThreads: {
    pageInfo: { hasNextPage: boolean; endCursor: string | null };
    nodes: {
      isResolved: boolean;
      path: string;
      line: number | null;
      comments: { nodes: (Written & { diffHunk: string })[] };
    }[];
  };
}

interface CheckRun {
  id: number;
  name: string;
  conclusion: string | null;
  app: { slug?: string } | null;
  output: Record<"title" | "summary" | "text", string | null>;
}

/** Only GraphQL says whether a thread is resolved. */
const REVIEWS = `query Reviews($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) {
    latestReviews(first: 100) { nodes { state body author { login } commit { oid } } }
    reviewThreads(first: 100, after: $after) {
      pageInfo { hasNextPage endCursor }
      nodes { isResolved path line comments(first: 100) { nodes { body diffHunk author { login } } } }
    }
  } }
}`;
const FAILED = /^(failure|timed_out|error)$/;

const commentOf = ({ user, author, body }: Written): Comment => ({
  author: (user ?? author)?.login ?? "ghost",
  text: body ?? "",
});

const pullRequestOf = ({ number, html_url, title, body, state, draft, head, base, node_id }: Pull): PullRequest => ({
  ...{ number, url: html_url, title, body: body ?? "", isOpen: state === "open", isDraft: Boolean(draft) },
  ...{ head: { project: head.repo?.full_name, branch: head.ref, commit: head.sha }, base: base.ref, handle: node_id },
});

async function threadsOf(api: Api, project: Project, { number, head }: PullRequest): Promise<Feedback["threads"]> {
  const [owner, name] = project.path.split("/");
  const pages: Reviews[] = [];
  do {
    const variables = { owner, name, number, after: pages.at(-1)?.reviewThreads.pageInfo.endCursor };
    const reply = await api<{ data: { repository: { pullRequest: Reviews } } }>("POST", "graphql", {
      query: REVIEWS,
      variables,
    });
    pages.push(reply.data.repository.pullRequest);
  } while (pages.at(-1)?.reviewThreads.pageInfo.hasNextPage);
  const standing = (pages[0] as Reviews).latestReviews.nodes.filter(
    ({ state, body, commit }) =>
      body && (state === "CHANGES_REQUESTED" || (state === "COMMENTED" && commit?.oid === head.commit)),
  );
  const open = pages.flatMap(({ reviewThreads }) => reviewThreads.nodes).filter(({ isResolved }) => !isResolved);
  return [
    ...standing.map((review) => ({ comments: [commentOf(review)] })),
    ...open.map(({ path, line, comments: { nodes } }) => {
      return { path, line: line ?? undefined, excerpt: nodes[0]?.diffHunk, comments: nodes.map(commentOf) };
    }),
  ];
}

async function failedChecksOf(api: Api, repo: string, commit: string): Promise<Feedback["failedChecks"]> {
  type Status = { state: string; context: string; description: string | null };
  const [runs, statuses] = await Promise.all([
    allPages<CheckRun>(api, `${repo}/commits/${commit}/check-runs`, "check_runs"),
    allPages<Status>(api, `${repo}/commits/${commit}/status`, "statuses"),
  ]);
  const failed = statuses.filter(({ state }) => FAILED.test(state));
  const checks = failed.map(({ context, description }) => ({ name: context, output: description ?? "" }));
  for (const { id, name, app, output } of runs.filter(({ conclusion }) => FAILED.test(conclusion ?? ""))) {
    // A log expires. What follows its last error is the runner clearing up.
    const log =
      app?.slug === "github-actions" ? await api<string>("GET", `${repo}/actions/jobs/${id}/logs`).catch(() => "") : "";
    const end = log.includes("##[error]") ? log.indexOf("\n", log.lastIndexOf("##[error]")) : undefined;
    const parts = [output.title, output.summary, output.text, log.slice(0, end).replace(/^\S+Z /gm, "")];
    checks.push({ name, output: parts.filter(Boolean).join("\n") });
  }
  return checks;
}

export function github(project: Project, place: Place): Forge {
  const api = apiOf("gh", project.host, place);
  const repo = `repos/${project.path}`;
  const headOf = ({ path }: Project, branch: string): string => `${path.split("/")[0]}:${branch}`;
  return {
    project,
    refOf: (number) => `refs/pull/${number}/head`,
    defaultBranch: async () => (await api<{ default_branch: string }>("GET", repo)).default_branch,
    async issue(number) {
      const issue = await api<Posted & { pull_request?: object }>("GET", `${repo}/issues/${number}`);
      if (issue.pull_request)
        throw new TangleError("USAGE", `#${number} is a pull request`, {
          fix: `tangle agent prompt --from-pr ${number}`,
        });
      const comments = await allPages<Written>(api, `${repo}/issues/${number}/comments`);
      return {
        number,
        url: issue.html_url,
        title: issue.title,
        isClosed: issue.state === "closed",
        ...commentOf(issue),
        comments: comments.map(commentOf),
      };
    },
    pullRequest: async (number) => pullRequestOf(await api<Pull>("GET", `${repo}/pulls/${number}`)),
    async feedback(pull) {
      const [threads, failedChecks] = await Promise.all([
        threadsOf(api, project, pull),
        failedChecksOf(api, repo, pull.head.commit),
      ]);
      return { threads, failedChecks };
    },
    async find(head, branch) {
      const pulls = await api<Pull[]>(
        "GET",
        `${repo}/pulls?state=all&head=${encodeURIComponent(headOf(head, branch))}`,
      );
      const found = pulls.find(({ state }) => state === "open") ?? pulls[0];
      return found && pullRequestOf(found);
    },
    async open({ title, body, base, head, branch, isDraft: draft }) {
      return pullRequestOf(
        await api<Pull>("POST", `${repo}/pulls`, { title, body, base, head: headOf(head, branch), draft }),
      );
    },
    async update(pull, { isDraft, ...fields }) {
      const mutation = isDraft ? "convertPullRequestToDraft" : "markPullRequestReadyForReview";
      const query = `mutation Draft($id: ID!) { ${mutation}(input: {pullRequestId: $id}) { pullRequest { isDraft } } }`;
      if (isDraft !== pull.isDraft) await api("POST", "graphql", { query, variables: { id: pull.handle } });
      await api("PATCH", `${repo}/pulls/${pull.number}`, fields);
    },
    comment: ({ number }, body) => api("POST", `${repo}/issues/${number}/comments`, { body }),
  };
}
