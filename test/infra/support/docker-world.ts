import { createWorld, type World, type WorldOptions } from "../../support/world.ts";
import type { Daemon } from "./daemons.ts";

/** A user whose runtime is docker at `host`, and who names `image` whenever they create a sandbox. */
export function dockerWorld(host: string, image: string, options: WorldOptions = {}): World {
  const env = { TANGLE_RUNTIME: "docker", DOCKER_HOST: host, ...options.env };
  return createWorld({ ...options, env, createFlags: ["--environment", image] });
}

/** The containers and volumes that carry the sandbox's id, or any at all. */
export async function remainsOf(daemon: Daemon, box = ""): Promise<string[]> {
  const containers: { Names: string[] }[] = await (await daemon.api("/containers/json?all=1")).json();
  const volumes: { Name: string }[] = (await (await daemon.api("/volumes")).json()).Volumes ?? [];
  return [...containers.flatMap(({ Names }) => Names), ...volumes.map(({ Name }) => Name)].filter((name) =>
    name.includes(box),
  );
}
