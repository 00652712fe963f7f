import { oneAtATime } from "../../base/one-at-a-time.ts";
import { offersEnvironment } from "../../engine/remote/offers.ts";
import type { Handlers } from "../handlers.ts";
import { progressTo } from "../http.ts";

const loadDocker = async () => ({
  ...(await import("../../drivers/docker/daemon.ts")),
  ...(await import("../../drivers/docker/images.ts")),
});

export const serverHandlers: Handlers<"Server"> = {
  "GET /v1/doctor": async ({ context }) => (await import("../../engine/doctor.ts")).diagnose(context),
  async "GET /v1/environments"({ context: { caller, remote } }) {
    if (remote && !remote.runtimes.includes("docker")) return { environments: [] };
    const { findDaemon, listEnvironments } = await loadDocker();
    const all = await listEnvironments(await findDaemon(caller));
    return { environments: all.filter(({ name }) => !remote || offersEnvironment(remote, name)) };
  },
  async "POST /v1/environments/build"({ context, body }) {
    const { findDaemon, buildDefaultImage, describeDefault } = await loadDocker();
    const daemon = await findDaemon(context.caller);
    return async (emit) => {
      const image = await buildDefaultImage(daemon, { ...context, progress: progressTo(emit) }, body.base);
      await emit({ event: "environment", data: describeDefault(image) });
    };
  },
  async "POST /v1/prune"({ context, runs, body }) {
    const { prune } = await import("../../runs/prune/prune.ts");
    return async (emit) => {
      const data = await oneAtATime(`prune ${context.home}`, () => prune(context, runs, body, progressTo(emit)));
      await emit({ event: "pruned", data });
    };
  },
};
