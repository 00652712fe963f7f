// Gives an agent its profile for as long as it runs.

import { oneAtATime } from "../../base/one-at-a-time.ts";
import type { Policy } from "../../channel/hook-policy.ts";
import type { PlacedFile, PlaceProfile } from "../../channel/protocol.ts";
import type { Extras, ProfileSupport, ResolvedProfile, TurnSetup } from "../../harnesses/harness.ts";
import { profileDir, runnerPath, under } from "../../harnesses/profile.ts";
import type { Context } from "../engine.ts";
import type { Guest } from "../sandboxes/guest.ts";
import type { TurnPlan } from "../turns/plan.ts";
import type { ProfilePlan } from "./plan.ts";

const PLACE_TIMEOUT_MS = 30_000;

type Servers = ResolvedProfile["mcp"];

/** The workspace files of each agent that is running, which another turn must not take away. */
const inUse = new WeakMap<Guest, Set<PlacedFile[]>>();

const ask = (guest: Guest, request: Omit<PlaceProfile, "op">): Promise<unknown> =>
  guest.ask({ op: "place-profile", ...request }, AbortSignal.timeout(PLACE_TIMEOUT_MS), (stream) => stream.message());

const policyPath = (setup: TurnSetup): string => `${profileDir(setup)}/policy.json`;

function policyOf({ resolved, hooks }: ProfilePlan, support: ProfileSupport, setup: TurnSetup): Policy {
  const keepsRunnerIntact = [{ tool: "edit", pattern: `${profileDir(setup)}/*`, allow: false }];
  const ruleLists = [...resolved.ruleLists, keepsRunnerIntact];
  const unprefixedServers = support.unprefixedMcpTools ? Object.keys(resolved.mcp) : [];
  return { workspace: setup.workspace, tools: support.tools, unprefixedServers, ruleLists, hooks };
}

function extrasOf(own: ProfilePlan, servers: Servers, support: ProfileSupport, setup: TurnSetup, guest: Guest): Extras {
  const plan = { ...own, resolved: { ...own.resolved, mcp: { ...own.resolved.mcp, ...servers } } };
  const bin = `${profileDir(setup)}/bin`;
  const names = Object.keys(plan.programs).filter((name) => !name.includes("/"));
  const mention =
    names.length > 0 && `These programs are on your PATH, in ${bin}, to run from your shell: ${names.join(", ")}`;
  const appended = [plan.resolved.appended, mention].filter(Boolean).join("\n\n") || undefined;
  const extras = support.extras({ ...plan.resolved, appended }, setup);
  return {
    ...extras,
    env: { ...extras.env, ...plan.env, ...(mention && { PATH: `${bin}:${guest.env.PATH}` }) },
    files: {
      ...extras.files,
      ...under(bin, plan.programs),
      [policyPath(setup)]: JSON.stringify(policyOf(plan, support, setup)),
    },
  };
}

/** `servers` are the engine's own MCP servers, which go beside the profile's. */
export async function withProfile<T>(
  { store }: Pick<Context, "store">,
  { sandbox, agent, profile, servers }: TurnPlan & { servers: Servers },
  guest: Guest,
  setup: TurnSetup,
  work: (setup: TurnSetup) => Promise<T>,
): Promise<T> {
  const support = agent.harness.profile;
  const extras = profile && support && extrasOf(profile, servers, support, setup, guest);
  const clear = extras ? [profileDir(setup), ...support.owns.map((path) => `${setup.sessionDir}/${path}`)] : [];
  // The launch writes the other files, but cannot make one executable.
  const scripts = Object.entries(extras?.files ?? {}).filter(([, content]) => content.startsWith("#!"));
  const files = scripts.map(([path, content]) => ({ path, content, executable: true }));
  const hookRunner = extras && { path: runnerPath(setup), policy: policyPath(setup) };
  const shared = profile?.workspaceFiles ?? [];

  /** The workspace's files are recorded, so that they stay out of the diff. */
  async function place(): Promise<void> {
    const ours = store.sandboxes.get(sandbox.id)?.profileFiles ?? [];
    if (ours.length + clear.length === 0) return;
    const needed = new Set([...(inUse.get(guest) ?? [])].flat().map(({ path }) => path));
    const stale = ours.filter((path) => !needed.has(path));
    const written = await ask(guest, { clear, files, hookRunner, shared: { files: shared, ours, stale } });
    const placed = shared.map(({ path }) => path).filter((path) => Array.isArray(written) && written.includes(path));
    const kept = ours.filter((path) => needed.has(path));
    store.sandboxes.update(sandbox.id, { profileFiles: [...new Set([...kept, ...placed])] });
  }

  inUse.set(guest, (inUse.get(guest) ?? new Set()).add(shared));
  try {
    await oneAtATime(`profile:${sandbox.id}`, place);
    return await work({ ...setup, extras });
  } finally {
    inUse.get(guest)?.delete(shared);
    // If the sandbox has gone, the session's next turn clears them.
    if (extras) await ask(guest, { clear }).catch(() => {});
  }
}
