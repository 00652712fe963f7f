// Random graphs of commands, whose every result depends on all the files before it.
import { route } from "./support.ts";

export function seeded(seed: number) {
  let state = seed;
  return (below: number) => {
    state = (Math.imul(state, 1103515245) + 12345) >>> 0;
    return (state >>> 8) % below;
  };
}

/** `call` runs halfway through each node's work. */
export function randomGraph(pick: (below: number) => number, call: string) {
  const nodes: object[] = [];
  const edges: object[] = [];

  function step(say = "(git status --short; cat *.txt) | cksum") {
    const id = `n${nodes.length}`;
    const file = `"$(echo "$TANGLE_VISIT" | tr -c 'a-z0-9\\n' _).txt"`;
    nodes.push({
      id,
      run: `cksum >> ${file}; ${call} > /dev/null; cat *.txt | cksum > sum; cat sum >> ${file}; rm sum; ${say}`,
    });
    return id;
  }

  /** Adds a part after `from`, and returns its last node. */
  function part(from: string, depth: number): string {
    const kind = pick(depth > 0 ? 4 : 2);
    const first = step(kind === 3 ? "echo [1,2]" : undefined);
    edges.push(route(from, first));
    if (kind === 0) return first;
    const last = step();
    if (kind === 1) {
      edges.push(route(first, first, { when: { pointer: "/ok", equals: true }, maxTraversals: 1 }), route(first, last));
    } else if (kind === 2) {
      const [left, right] = [step(), step()];
      edges.push(route(first, [left, right]));
      edges.push(route([part(left, depth - 1), right], last));
    } else {
      const map = {
        pointer: "/stdout",
        to: step(),
        join: last,
        maxItems: 2,
        concurrency: 1 + pick(2),
        onItemFailure: "fail",
      };
      edges.push({ kind: "maps", from: first, ...map });
    }
    return last;
  }

  part(part(step(), 1), 1);
  return { nodes, edges, entry: ["n0"] };
}
