import { type Group, group, lazy, parent } from "../cli/command.ts";

export const root: Group = group(
  "Give coding agents work in sandboxes",
  {
    agent: group("Work with a coding agent", {
      prompt: lazy("Give an agent a task and wait for the result", () => import("./agent/prompt.ts")),
      attach: lazy("Return to an agent's interface or a shell", () => import("./agent/attach.ts")),
      sessions: lazy("List a sandbox's conversations and terminals", () => import("./agent/sessions.ts")),
      connect: lazy("Print code or settings that give a program a sandbox", () => import("./agent/connect.ts")),
      profile: group("Describe an agent once, in a file", {
        create: lazy(
          "Write a profile, from flags or by answering questions",
          () => import("./agent/profile/create.ts"),
        ),
        show: lazy("Print a profile", () => import("./agent/profile/show.ts")),
        validate: lazy("Check a profile and list its problems", () => import("./agent/profile/validate.ts")),
        save: lazy("Keep a revision of a profile for fleets to name", () => import("./agent/profile/save.ts")),
        schema: lazy("Print the JSON Schema of profiles", () => import("./agent/profile/schema.ts")),
      }),
    }),
    batch: group("Run many tasks on several agents, and compare them", {
      run: lazy("Run every task on every backend", () => import("./batch/run.ts")),
      list: lazy("List batches", () => import("./batch/list.ts")),
      show: lazy("Show a batch's results, or write its report", () => import("./batch/show.ts")),
      diff: lazy("Show what one result changed", () => import("./batch/diff.ts")),
      apply: lazy("Bring one result into your files or a branch", () => import("./batch/apply.ts")),
      delete: lazy("Delete a batch and its results", () => import("./batch/delete.ts")),
    }),
    supervise: lazy("Have a model split a task among agents, and merge their work", () => import("./supervise.ts")),
    graph: group("Run agents, commands and gates as a graph that survives any kill", {
      run: lazy("Run a graph, or go on with a run", () => import("./graph/run.ts")),
      new: lazy("Have an agent design a graph, and run it", () => import("./graph/new.ts")),
      show: lazy("Draw a graph", () => import("./graph/show.ts")),
      inspect: lazy("Show what a run did, or is doing", () => import("./graph/inspect.ts")),
      diff: lazy("Show what a run changed", () => import("./graph/diff.ts")),
      apply: lazy("Bring a run's changes into your files or a branch", () => import("./graph/apply.ts")),
      repair: lazy("Find why a run failed, and patch its graph if that is at fault", () => import("./graph/repair.ts")),
      analyze: lazy("Have an agent study a run", () => import("./graph/analyze.ts")),
      improve: lazy("Measure graphs against each other on a dataset", () => import("./graph/improve.ts")),
      dataset: lazy("Mine a dataset from a repository's history", () => import("./graph/dataset.ts")),
      list: lazy("List graphs and runs", () => import("./graph/list.ts")),
      delete: lazy("Delete runs and their checkpoints", () => import("./graph/delete.ts")),
      schema: lazy("Print the JSON Schema of graph files", () => import("./graph/schema.ts")),
    }),
    fleet: group("Run commands and agents on many sandboxes at once", {
      run: lazy("Make a fleet, give each agent a turn, and delete it", () => import("./fleet/run.ts")),
      diff: lazy("Show what one agent of a run changed", () => import("./fleet/diff.ts")),
      apply: lazy("Bring one agent's changes into your files or a branch", () => import("./fleet/apply.ts")),
      cancel: lazy("Interrupt a fleet's agents and its child fleets", () => import("./fleet/cancel.ts")),
      create: lazy("Make a fleet of machines", () => import("./fleet/create.ts")),
      list: lazy("List a fleet's machines", () => import("./fleet/list.ts")),
      get: lazy("Show a fleet's manifest", () => import("./fleet/get.ts")),
      exec: lazy("Run a command on every machine", () => import("./fleet/exec.ts")),
      workspace: group("Copy one machine's files to the rest", {
        snapshot: lazy("Save the leading machine's workspace", () => import("./fleet/workspace/snapshot.ts")),
        restore: lazy("Lay a snapshot on every machine", () => import("./fleet/workspace/restore.ts")),
        reconcile: lazy("Mount the workspaces that are missing", () => import("./fleet/workspace/reconcile.ts")),
      }),
      usage: lazy("Show a fleet's machine time, tokens and failures", () => import("./fleet/usage.ts")),
      cost: lazy("Show what a fleet costs", () => import("./fleet/cost.ts")),
      token: lazy("Make a key that reaches only one fleet", () => import("./fleet/token.ts")),
      capabilities: lazy("List the runtimes and what each offers a fleet", () => import("./fleet/capabilities.ts")),
      delete: lazy("Delete a fleet and its machines", () => import("./fleet/delete.ts")),
      reap: lazy("Delete the fleets that have expired", () => import("./fleet/reap.ts")),
      reconcile: lazy("Forget machines whose sandboxes are gone", () => import("./fleet/reconcile.ts")),
    }),
    sandbox: group("Make and manage sandboxes, and bring their work back", {
      create: lazy("Make a sandbox: empty, from a folder or from a git URL", () => import("./sandbox/create.ts")),
      list: lazy("List sandboxes", () => import("./sandbox/list.ts")),
      get: lazy("Show one sandbox", () => import("./sandbox/get.ts")),
      diff: lazy("Show what has changed in a sandbox", () => import("./sandbox/diff.ts")),
      apply: lazy("Bring a sandbox's changes into your files or a branch", () => import("./sandbox/apply.ts")),
      stop: lazy("Stop a sandbox, keeping its files", () => import("./sandbox/stop.ts")),
      resume: lazy("Start a stopped sandbox", () => import("./sandbox/resume.ts")),
      delete: lazy("Delete sandboxes and their files", () => import("./sandbox/delete.ts")),
    }),
    exec: lazy("Run a command in a sandbox", () => import("./exec.ts")),
    shell: lazy("Open a shell in a sandbox", () => import("./shell.ts")),
    use: lazy("Choose the sandbox that prompts go to", () => import("./use.ts")),
    backend: group("Inspect and manage the agent in a sandbox", {
      status: lazy("Show a sandbox's agent, model and running sessions", () => import("./backend/status.ts")),
      configure: lazy("Change the model that a sandbox uses", () => import("./backend/configure.ts")),
      "mcp-status": lazy("Try each of a sandbox's MCP servers", () => import("./backend/mcp-status.ts")),
      restart: lazy("End a sandbox's running agents", () => import("./backend/restart.ts")),
    }),
    mcp: group("Offer a sandbox to MCP clients", {
      serve: lazy("Serve a sandbox's tools on stdio", () => import("./mcp/serve.ts")),
    }),
    skill: group("Teach a coding agent these commands", {
      path: lazy("Print the path of SKILL.md", () => import("./skill/path.ts")),
    }),
    hub: group("Let agents use your MCP servers, without their credentials", {
      connect: lazy("Register an MCP server as a connection", () => import("./hub/connect.ts")),
      connections: lazy("List connections, or revoke one", () => import("./hub/connections.ts")),
      tools: group("Find what connections can do", {
        search: lazy("Find tools by keyword", () => import("./hub/tools/search.ts")),
        describe: lazy("Show a tool's class and input", () => import("./hub/tools/describe.ts")),
      }),
      approvals: group("Answer the calls that wait for you", {
        list: lazy("Show the waiting calls", () => import("./hub/approvals/list.ts")),
        approve: lazy("Let one call through, once", () => import("./hub/approvals/approve.ts")),
        deny: lazy("Refuse one call", () => import("./hub/approvals/deny.ts")),
      }),
      permissions: group("Decide which actions run, ask or are refused", {
        list: lazy("List the stored policies", () => import("./hub/permissions/list.ts")),
        set: lazy("Store a policy for one action", () => import("./hub/permissions/set.ts")),
        "revert-writes": lazy(
          "Take back what --allow-writes allowed",
          () => import("./hub/permissions/revert-writes.ts"),
        ),
      }),
    }),
    secret: group("Keep the secrets that profiles refer to", {
      create: lazy("Store a secret", () => import("./secret/create.ts")),
      list: lazy("List the names of stored secrets", () => import("./secret/list.ts")),
      delete: lazy("Delete a secret", () => import("./secret/delete.ts")),
    }),
    environments: group("Images for the docker runtime", {
      list: lazy("List the images that sandboxes can use", () => import("./environments/list.ts")),
      build: lazy("Build the default image", () => import("./environments/build.ts")),
    }),
    auth: group("Sign in to a team's server or the hosted service", {
      login: lazy("Keep a host's key, and work there from now on", () => import("./auth/login.ts")),
      status: lazy("Show where commands run, and check the key", () => import("./auth/status.ts")),
      logout: lazy("Forget a host and its key", () => import("./auth/logout.ts")),
      profiles: group("Switch between hosts and keys", {
        list: lazy("List the profiles that are signed in", () => import("./auth/profiles/list.ts")),
        use: lazy("Choose where commands run", () => import("./auth/profiles/use.ts")),
      }),
    }),
    login: lazy("Sign an agent in to your subscription", () => import("./login.ts")),
    serve: parent(
      lazy("Run sandboxes for a team, over the network", () => import("./serve.ts")),
      {
        keys: group("Manage who may use this machine's server", {
          create: lazy("Make a key for a person or a program", () => import("./serve/keys/create.ts")),
          list: lazy("List the server's keys", () => import("./serve/keys/list.ts")),
          revoke: lazy("Stop a key from working", () => import("./serve/keys/revoke.ts")),
        }),
      },
    ),
    doctor: lazy("Check which runtimes, agents and credentials work here", () => import("./doctor.ts")),
    engine: group("Manage the background process that runs local sandboxes", {
      status: lazy("Show whether the local engine is running", () => import("./engine/status.ts")),
      stop: lazy("Stop the local engine", () => import("./engine/stop.ts")),
    }),
  },
  [
    'tangle agent prompt "Fix the failing test" --from . --verify "npm test" --stream',
    "tangle sandbox apply my-box",
    "tangle agent prompt --help",
  ],
);
