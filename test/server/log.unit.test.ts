import { expect, test } from "bun:test";
import { join } from "node:path";

const SOURCE = join(import.meta.dir, "../../src");

test("every event and fault is one line of JSON, with no key in it", () => {
  const script = `
    import { logger } from "${SOURCE}/base/log.ts";
    import { logFaultsAsJson, serverLog } from "${SOURCE}/server/team/log.ts";
    logFaultsAsJson();
    serverLog.info("request", { path: "/sk-tan-abc" });
    logger.error(new Error("from the engine"));
    console.error("from a", "library");
    Promise.reject(new Error("uncaught"));`;
  const { stderr } = Bun.spawnSync([process.execPath, "-e", script], { env: {} });
  expect(Bun.JSONL.parse(stderr.toString())).toMatchObject([
    { time: expect.any(String), level: "info", event: "request", path: "/sk-tan-***" },
    { level: "error", event: "fault", message: "from the engine", stack: expect.any(String) },
    { level: "error", event: "fault", message: "from a library" },
    { level: "error", event: "fault", message: "uncaught" },
  ]);
});
