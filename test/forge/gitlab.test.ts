// The real glab, against a stand-in for GitLab's API.
import { expect, test } from "bun:test";
import { FORGE_BIN } from "../../scripts/paths.mjs";
import { FIX } from "../support/project.ts";
import { shellThenSay } from "../support/scripted-model.ts";
import { createWorld } from "../support/world.ts";
import { cloneOf, FORGE_TOKEN } from "./github.ts";

test("an issue becomes a merge request, and its discussion an update", async () => {
  await using world = createWorld({ env: { GITLAB_TOKEN: FORGE_TOKEN, GLAB_SEND_TELEMETRY: "false" } });
  world.env.PATH = `${world.env.PATH}:${FORGE_BIN}`;
  const { repo: cwd, bare } = await cloneOf(world, "git@gitlab.com:acme/tools/widgets.git");
  const [site, author, notes] = ["https://gitlab.com/acme/tools/widgets/-", { username: "heron" }, []];
  const stored = {};
  async function mergeRequest(fields = {}) {
    const { source_branch, title } = Object.assign(stored, fields);
    const sha = await world.sh(
      `git update-ref refs/merge-requests/3/head ${source_branch}; git rev-parse ${source_branch}`,
      bare,
    );
    const facts = {
      iid: 3,
      state: "opened",
      web_url: `${site}/merge_requests/3`,
      source_project_id: 1,
      sha: sha.trim(),
    };
    return { ...stored, ...facts, draft: title.startsWith("Draft:"), head_pipeline: { id: 4, project_id: 1 } };
  }
  const routes = {
    "GET ": () => ({ id: 1, default_branch: "main", path_with_namespace: "acme/tools/widgets" }),
    "GET /issues/7": () => ({
      title: "Sums are wrong",
      description: "It subtracts",
      author,
      web_url: `${site}/issues/7`,
    }),
    "GET /issues/7/notes": () => [{ author, body: "Relabelled", system: true }],
    "POST /merge_requests": mergeRequest,
    "GET /merge_requests/3": mergeRequest,
    "PUT /merge_requests/3": mergeRequest,
    "POST /merge_requests/3/notes": ({ body }) => ({ id: notes.push(body) }),
    "GET /merge_requests/3/discussions": () => [
      { notes: [{ author, body: "Flip it", resolvable: true, resolved: false }] },
    ],
    "GET /pipelines/4/jobs": () => [{ id: 5, name: "unit" }],
    "GET /jobs/5/trace": () => "expected 5",
  };
  await using server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    async fetch(request) {
      const path = new URL(request.url).pathname.replace(/^\/api\/v4\/projects\/(1|acme%2Ftools%2Fwidgets)/, "");
      const reply = await routes[`${request.method} ${path}`]?.(request.method === "GET" ? {} : await request.json());
      return reply ? Response.json(reply) : Response.json({ message: "404 Not found" }, { status: 404 });
    },
  });
  const config = `check_update: false\nhosts:\n  gitlab.com:\n    api_protocol: http\n    api_host: 127.0.0.1:${server.port}\n`;
  await world.sh("chmod 600 *", world.write(".config/glab-cli", { "config.yml": config }));

  world.model.setScript(shellThenSay(["touch try"], "Tried."));
  const { stdout, stderr } = await world.tangle(["agent", "prompt", "--issue", "7", "--pr"], { cwd });
  expect(stdout, stderr).toEndWith(`${site}/merge_requests/3\n`);
  expect(stored).toMatchObject({ title: "Draft: Sums are wrong", description: expect.stringContaining("Closes #7") });
  expect(world.model.requests.at(-1).raw).not.toContain("Relabelled");
  world.model.setScript(shellThenSay([FIX], "Flipped."));
  await world.ok(["agent", "prompt", "--from-pr", "!3", "--pr"], { cwd });
  expect(world.model.requests.at(-1).raw).toMatch(/Flip it.*unit.*expected 5/);
  expect([stored.title, notes]).toEqual(["Sums are wrong", [expect.stringContaining("Flipped.")]]);
});
