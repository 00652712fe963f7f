// A kind of run that the rest of the product has never heard of.
import { expect, test } from "bun:test";
import { mkdtempSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as v from "valibot";
import { readEvents } from "../../src/client/events.ts";
import { openEngine } from "../../src/engine/open.ts";
import { Runs } from "../../src/runs/runs.ts";
import { createApp } from "../../src/server/app.ts";
import { removeTree } from "../../src/workspace/tree/remove.ts";

/** Counts to `to`, and stops for the user at 2. */
const counter = {
  spec: v.object({ to: v.number() }),
  prepare: async (_context, { spec }) => ({ task: `Count to ${spec.to}` }),
  async drive(run) {
    const counted = [...run.history()].filter(({ event }) => event === "counted").length;
    for (let count = counted + 1; count <= run.record.spec.to; count++) {
      run.log({ event: "counted", data: { count } });
      if (count === 2) return { waitingFor: "a nod" };
    }
    return {};
  },
  report: (_engine, _record, history) => [...history].flatMap(({ data }) => data.count ?? []),
};

test("a new kind needs only its own code and a line in the registry", async () => {
  const home = mkdtempSync(join(tmpdir(), "tangle-kind-"));
  const engine = openEngine(home);
  const app = createApp(engine, new Runs(engine, { counter: async () => ({ default: counter }) }), () => ({}));
  const send = (method: string, path: string, body?: object) =>
    app.fetch(new Request(`http://engine/v1/${path}`, { method, body: body && JSON.stringify(body) }));
  const last = async (response: Response) => (await Array.fromAsync(readEvents(response))).at(-1).data;
  try {
    const refused = await last(await send("POST", "runs", { kind: "counter", spec: { to: 3, by: 2 } }));
    expect(refused.error.cause).toBe("by: is not a known field");
    const started = await last(await send("POST", "runs", { kind: "counter", spec: { to: 3 }, name: "mine" }));
    expect(started).toMatchObject({ status: "waiting", waitingFor: "a nod", task: "Count to 3" });
    expect((await last(await send("POST", "runs/mine/resume"))).status).toBe("completed");
    expect((await (await send("GET", "runs/mine?report=true")).json()).report).toEqual([1, 2, 3]);
    expect((await last(await send("POST", "prune", { olderThanMs: 0 }))).removed).toMatchObject([{ id: started.id }]);
    expect((await (await send("GET", "runs")).json()).runs).toEqual([]);
  } finally {
    engine.store.close();
    await removeTree(home);
  }
});
