import { Hono } from "hono/tiny";
import * as v from "valibot";
import type { BuildEvent } from "../../api/environment.ts";
import { Text } from "../../api/sandbox.ts";
import { offersEnvironment } from "../../engine/remote/offers.ts";
import { eventStream, progressTo, type Routes, readBody } from "../http.ts";

const BuildRequest = v.object({ base: v.optional(Text) });

const loadDocker = async () => ({
  ...(await import("../../drivers/docker/daemon.ts")),
  ...(await import("../../drivers/docker/images.ts")),
});

export const environmentRoutes = new Hono<Routes>()
  .get("/v1/environments", async (call) => {
    const { findDaemon, listEnvironments } = await loadDocker();
    const { caller, remote } = call.var.context;
    if (remote && !remote.runtimes.includes("docker")) return call.json({ environments: [] });
    const all = await listEnvironments(await findDaemon(caller));
    return call.json({ environments: all.filter(({ name }) => !remote || offersEnvironment(remote, name)) });
  })
  .post("/v1/environments/build", async (call) => {
    const { context } = call.var;
    const { base } = await readBody(call, BuildRequest);
    const { findDaemon, buildDefaultImage, describeDefault } = await loadDocker();
    const daemon = await findDaemon(context.caller);
    return eventStream<BuildEvent>(call, async (emit) => {
      const image = await buildDefaultImage(daemon, { ...context, progress: progressTo(emit) }, base);
      await emit({ event: "environment", data: describeDefault(image) });
    });
  });
