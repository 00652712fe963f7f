// A dockerd of the run's own, with the stand-in agent in its image.
import { startDockerd } from "../infra/support/daemons.ts";
import { DEBIAN_PATH } from "../infra/support/paths.ts";
import { createWorld } from "../support/world.ts";
import { installStandIn } from "./witness.ts";

export async function startDockerWithStandIn() {
  const daemon = await startDockerd();
  const image = "localhost/tangle-test-stand-in:1";
  await using builder = createWorld();
  installStandIn(builder);
  builder.write("bin", { Dockerfile: `FROM ${await daemon.importImage("tools")}\nCOPY claude /usr/local/bin/` });
  await builder.sh(`PATH=${DEBIAN_PATH} DOCKER_BUILDKIT=0 docker --host ${daemon.host} build --tag ${image} bin`);
  return { daemon, image };
}

export type Docker = Awaited<ReturnType<typeof startDockerWithStandIn>>;
