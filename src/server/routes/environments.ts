import type { ENVIRONMENT_ROUTES } from "../../api/environment.ts";
import { offersEnvironment } from "../../engine/remote/offers.ts";
import type { Handlers } from "../handlers.ts";
import { progressTo } from "../http.ts";

const loadDocker = async () => ({
  ...(await import("../../drivers/docker/daemon.ts")),
  ...(await import("../../drivers/docker/images.ts")),
});

export const environmentHandlers: Handlers<typeof ENVIRONMENT_ROUTES> = {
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
};
