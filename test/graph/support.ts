import { join } from "node:path";
import type { Script, Turn } from "../support/scripted-model.ts";
import type { World } from "../support/world.ts";

let files = 0;

/** Writes a graph, with a roomy budget and a check that passes unless it has its own. */
export function graphFile(world: World, graph: object) {
  const name = `graph-${++files}.json`;
  const whole = {
    edges: [],
    budget: { maxIterations: 50, maxTokens: 5e6 },
    check: { pointer: "", exists: true },
    ...graph,
  };
  return join(world.write("graphs", { [name]: JSON.stringify(whole) }), name);
}

export const route = (from: string | string[], to: unknown, more = {}) => ({ kind: "routes", from, to, ...more });
export const commands = (runs: Record<string, string>) => Object.entries(runs).map(([id, run]) => ({ id, run }));
export const continuation = (more = {}) => ({
  deadline: "2200-01-01T00:00:00Z",
  maxBarren: 1,
  failures: "verbatim",
  panel: "off",
  bar: "off",
  profile: {
    id: "plain",
    opening: "Note {continuation}: {failed} of {total} failed",
    plan: "",
    rules: "Be honest",
    headings: { failures: "Failures", protected: "", changed: "", findings: "", bar: "", plan: "", rules: "" },
  },
  ...more,
});
export const visitIds = (report, status = "finished") =>
  report.visits.filter((visit) => visit.status === status).map(({ id }) => id);
export const visit = (report, id: string) => report.visits.find((one) => one.id === id);

/** Each node's shell command, if it has one, and then its answer. A function is given the node's turn. */
export function byNode(parts: Record<string, (turn: Turn) => { shell?: string; say: unknown }>): Script {
  return (turn) => {
    const node = turn.userTexts.join("\n").match(/You are the "([^"]+)" step/)?.[1];
    if (!node || !turn.hasShell) return { text: "Aside." };
    const { shell, say } = parts[node](turn);
    if (shell && turn.toolResults.length === 0) return { shell };
    return { text: typeof say === "string" ? say : JSON.stringify(say) };
  };
}

/** A server outside the sandboxes, which counts the visits that call it and can keep them waiting. */
export function startWitness() {
  const calls: string[] = [];
  const held = new Map<string, ReturnType<typeof Promise.withResolvers<string>>>();
  const server = Bun.serve({
    hostname: "127.0.0.1",
    port: 0,
    idleTimeout: 0,
    async fetch(request) {
      const id = await request.text();
      calls.push(id);
      return new Response((await held.get(id)?.promise) ?? "0");
    },
  });
  return {
    calls,
    flags: ["--allow-host", `127.0.0.1:${server.port}`],
    /** Prints 0, or what the visit was released with. */
    call: `curl -s --noproxy '' -d "$TANGLE_VISIT" http://127.0.0.1:${server.port}`,
    hold: (id: string) => void held.set(id, Promise.withResolvers()),
    release: (id: string, answer = "0") => held.get(id)?.resolve(answer),
    answer: (id: string, answer: string) =>
      void held.set(id, { ...Promise.withResolvers(), promise: Promise.resolve(answer) }),
    [Symbol.dispose]: () => void server.stop(true),
  };
}
