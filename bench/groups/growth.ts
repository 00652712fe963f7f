import { graphFile, route } from "../../test/graph/support.ts";
import type { Bench, Group, Row } from "../benchmark.ts";
import { kilobytesIn } from "../large-repository.ts";

const LIMIT = 12;
const WRITE = 'mkdir -p out; seq 1000 > "$(mktemp out/XXXXXX)"';

interface Cost {
  seconds: number;
  kilobytes: number;
}

async function costOf({ world }: Bench, work: () => Promise<unknown>): Promise<Cost> {
  const before = await kilobytesIn(world, world.tangleHome);
  const startedAt = performance.now();
  await work();
  const seconds = (performance.now() - startedAt) / 1000;
  // The database's log is folded in, and is no part of what the work keeps.
  await world.ok(["engine", "stop"]);
  await world.ok(["sandbox", "list"]);
  return { seconds, kilobytes: (await kilobytesIn(world, world.tangleHome)) - before };
}

function row(what: string, unit: string, small: number, large: number): Row {
  const [ours, against, ratio] = [`${large.toFixed(1)} ${unit}`, `a tenth: ${small.toFixed(1)} ${unit}`, large / small];
  return { what, ours, against, result: `${ratio.toFixed(1)}×`, target: { text: `≤ ${LIMIT}×`, met: ratio <= LIMIT } };
}

function loop(steps: number): object {
  const again = { when: { pointer: "/ok", equals: true }, maxTraversals: steps - 1 };
  const edges = [route("step", "step", again), route("step", { finish: "done" })];
  return { nodes: [{ id: "step", run: WRITE }], entry: ["step"], edges };
}

function map(items: number): object {
  const nodes = [
    { id: "list", run: `echo "[$(seq -s, ${items})]"` },
    { id: "item", run: WRITE },
    { id: "join", run: "true" },
  ];
  const edge = { kind: "maps", from: "list", pointer: "/stdout", to: "item", join: "join" };
  return { nodes, entry: ["list"], edges: [{ ...edge, maxItems: items, concurrency: 4, onItemFailure: "fail" }] };
}

export const growth: Group = async function* (bench) {
  const { world, tangle } = bench;
  await tangle("sandbox", "list");
  const prune = () => tangle("prune", "--older-than", "0s", "--force");
  for (const [what, graph, size] of [
    ["graph steps that each write a file", loop, 50],
    ["map items", map, 30],
  ] as const) {
    const measure = (count: number) => costOf(bench, () => tangle("graph", "run", graphFile(world, graph(count))));
    await measure(2);
    const [small, large] = [await measure(size), await measure(10 * size)];
    yield row(`${10 * size} ${what}`, "s", small.seconds, large.seconds);
    yield row("their disk", "MB", small.kilobytes / 1000, large.kilobytes / 1000);
    await prune();
  }

  async function pruneOf(count: number): Promise<number> {
    for (let made = 0; made < count; made++) {
      await world.sh(`echo ${made} >> README.md`, bench.repository);
      await tangle("sandbox", "create", "--from", ".");
    }
    await tangle("engine", "stop", "--force");
    return (await costOf(bench, () => tangle("prune", "--older-than", "0s"))).seconds;
  }
  const small = await pruneOf(20);
  yield row("pruning 200 sandboxes, each with its snapshot", "s", small, await pruneOf(200));
};
