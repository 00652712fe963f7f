import { afterEach, expect, setSystemTime, test } from "bun:test";
import { createClient } from "../../src/client/client.ts";
import { readLog } from "../../src/client/runs.ts";
import { chooseTarget } from "../../src/client/target.ts";
import { sse, useFakes } from "../cli/fake-server.ts";

const fakes = useFakes();
afterEach(() => setSystemTime());

test("a quiet run is followed through restarts that are far apart, from where its watcher began", async () => {
  const run = { id: "run_4f9a01c2d3e5", status: "running", detached: true };
  const { baseUrl, requests } = fakes.remote((_, count) => {
    // The second connection lasts an hour, and brings nothing new.
    if (count === 2) setSystemTime(Date.now() + 3_600_000);
    return sse(count < 3 ? [["run", run]] : [["stopped", { ...run, status: "completed" }]]);
  });
  const client = createClient(chooseTarget({ baseUrl }, { TANGLE_HOME: fakes.folder() }));
  expect(await readLog(client, run.id, { after: 40, follow: true }, {})).toMatchObject({ status: "completed" });
  expect(requests.map(({ searchParams }) => searchParams.get("after"))).toEqual(["40", "40", "40"]);
});
