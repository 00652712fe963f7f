import { expect, test } from "bun:test";
import { batchRun, standIn } from "../batch/support.ts";
import { until } from "../support/world.ts";
import { startServer } from "./support.ts";

test("a batch is cancelled and deleted by its own routes", async () => {
  await using server = await startServer();
  standIn(server.world, "sleep 600");
  const alice = await server.client();
  const call = async (route: string) => (await server.call(route, { key: alice.key })).json();
  const running = alice.start(batchRun(1, "--idempotency-key", "nightly"));
  await until(async () => (await call("GET /v1/batches")).batches.length > 0);
  const [{ batchId }] = (await call("GET /v1/batches")).batches;

  expect(await call(`POST /v1/batches/${batchId}/cancel`)).toEqual({ cancelled: true });
  await running.finished;
  expect((await call("GET /v1/batches")).batches).toMatchObject([{ status: "cancelled" }]);
  expect(await call("POST /v1/batches/nightly/cancel")).toEqual({ cancelled: false });

  expect((await alice.ok(["batch", "delete", "nightly", "--force", "--json"])).json).toEqual({ deleted: [batchId] });
  expect((await call("GET /v1/runs")).runs).toEqual([]);
  expect((await call(`DELETE /v1/batches/${batchId}`)).error.code).toBe("NOT_FOUND");
});
