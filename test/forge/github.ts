// A user with a clone of acme/widgets: the real gh, a real bare repository, and a stand-in for GitHub's API.
import { join } from "node:path";
import { FORGE_BIN } from "../../scripts/paths.mjs";
import { BROKEN_PROJECT, installDependency } from "../support/project.ts";
import { createWorld, type World } from "../support/world.ts";
import { faultOf, runQuery } from "./description.ts";

export const FORGE_TOKEN = "dummy-forge-token-83c1";

/** A project with a `tangle.toml`, whose `origin` is at `address` by name and in the home folder in fact. */
export async function cloneOf(world: World, address: string) {
  const repo = await world.repo({
    ...BROKEN_PROJECT,
    "tangle.toml": 'verify = "node test/sum.test.js"\nharness = "pi"\n',
  });
  installDependency(world, repo);
  const bare = join(world.home, "origin.git");
  await world.sh(`git init -q --bare -b main ${bare}; git config --global url.${bare}.insteadOf ${address}`);
  await world.sh(`git remote add origin ${address}; git push -qu origin main`, repo);
  return { repo, bare };
}

export async function createGitHubUser() {
  const world = createWorld({ env: { GH_TOKEN: FORGE_TOKEN, GH_NO_UPDATE_NOTIFIER: "1", GH_TELEMETRY: "false" } });
  world.env.PATH = `${world.env.PATH}:${FORGE_BIN}`;
  const { repo, bare } = await cloneOf(world, "https://github.com/acme/widgets.git");
  const site = "https://github.com/acme/widgets";
  const hub = {
    issues: { 7: { title: "Sums are wrong", body: "2 + 3 gives -1", comments: [] as string[] } },
    pulls: [] as Record<string, never>[],
    comments: [] as string[],
    threads: [] as object[],
    checkRuns: [] as object[],
    permission: "write",
    isLocked: false,
    /** Requests that GitHub's description does not allow. */
    faults: [] as string[],
  };
  const user = { login: "heron" };

  async function pullAt(number: number) {
    const pull = hub.pulls[number - 100];
    const ref = pull.head.split(":")[1];
    const sha = (await world.sh(`git update-ref refs/pull/${number}/head ${ref}; git rev-parse ${ref}`, bare)).trim();
    const head = { ref, sha, repo: { full_name: "acme/widgets" } };
    return {
      state: "open",
      ...pull,
      number,
      html_url: `${site}/pull/${number}`,
      node_id: `${number}`,
      head,
      base: { ref: pull.base },
    };
  }
  const setDraft =
    (draft: boolean) =>
    ({ input }) => {
      hub.pulls[input.pullRequestId - 100].draft = draft;
      return { pullRequest: { isDraft: draft } };
    };
  const pullRequest = () => ({
    latestReviews: { nodes: [] },
    reviewThreads: { pageInfo: { hasNextPage: false }, nodes: hub.threads },
  });
  const root = {
    repository: { pullRequest },
    convertPullRequestToDraft: setDraft(true),
    markPullRequestReadyForReview: setDraft(false),
  };

  function answer(route: string, number: number, query: URLSearchParams, body) {
    const issue = hub.issues[number];
    const page = <Item>(items: Item[]) => items.slice((Number(query.get("page")) - 1) * 100).slice(0, 100);
    const routes = {
      "GET ": () => ({ default_branch: "main" }),
      "GET /issues/n": () => issue && { ...issue, number, user, html_url: `${site}/issues/${number}` },
      "GET /issues/n/comments": () => page(issue.comments.map((body) => ({ user, body }))),
      "POST /issues/n/comments": () => !hub.isLocked && { id: hub.comments.push(body.body) },
      "GET /pulls": () =>
        Promise.all(hub.pulls.flatMap(({ head }, at) => (head === query.get("head") ? pullAt(100 + at) : []))),
      "POST /pulls": () => pullAt(99 + hub.pulls.push(body)),
      "GET /pulls/n": () => hub.pulls[number - 100] && pullAt(number),
      "PATCH /pulls/n": () => Object.assign(hub.pulls[number - 100], body),
      "GET /commits/n/check-runs": () => ({ check_runs: hub.checkRuns }),
      "GET /commits/n/status": () => ({ statuses: [] }),
      "GET /actions/jobs/n/logs": () =>
        new Response(
          "2026-01-01T00:00:00.0Z \x1b[31mlint: no semicolon\n2026-01-01T00:00:01.0Z ##[error]Exit 1\nCleaning up\n",
        ),
      "GET /collaborators/heron/permission": () => ({ permission: hub.permission }),
    };
    return routes[route]?.();
  }

  async function handle(request: Request) {
    const url = new URL(request.url);
    const body = request.method === "GET" ? undefined : await request.json();
    if (request.headers.get("authorization") !== `token ${FORGE_TOKEN}`)
      return Response.json({ message: "Bad credentials" }, { status: 401 });
    const queried = url.pathname === "/graphql" && (await runQuery(body, root));
    const fault = queried ? queried.errors?.join() : faultOf(request.method, url, body);
    if (fault) hub.faults.push(fault);
    const route = `${request.method} ${url.pathname.replace("/repos/acme/widgets", "").replace(/\/(\d+|[\da-f]{40})\b/, "/n")}`;
    const reply = queried || (await answer(route, Number(/\d+/.exec(url.pathname)?.[0]), url.searchParams, body));
    if (reply instanceof Response) return reply;
    return reply ? Response.json(reply) : Response.json({ message: "Not Found" }, { status: 404 });
  }

  const unix = join(world.folder, "github.sock");
  const server = Bun.serve({ unix, fetch: handle });
  world.write(".config/gh", { "config.yml": `version: "1"\nhttp_unix_socket: ${unix}\n` });
  return {
    ...{ ...world, hub, cwd: repo, bare },
    async [Symbol.asyncDispose]() {
      await server.stop(true);
      await world[Symbol.asyncDispose]();
      if (hub.faults.length > 0) throw new Error(hub.faults.join("\n"));
    },
  };
}
