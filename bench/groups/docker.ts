import { startDockerd } from "../../test/infra/support/daemons.ts";
import { DEBIAN_PATH } from "../../test/infra/support/paths.ts";
import type { Group } from "../benchmark.ts";
import { atLeastTimesFaster, interleave } from "../compare.ts";

export const docker: Group = async function* ({ world, run, tangle }) {
  await using daemon = await startDockerd();
  world.env.DOCKER_HOST = daemon.host;
  const box = await world.create("--runtime", "docker", "--environment", await daemon.importImage("tools"));
  const client = Bun.which("docker", { PATH: DEBIAN_PATH }) as string;
  const [theirs, ours] = await interleave(31, [
    { name: "docker exec true", run: () => run([client, "exec", `tangle-${box}`, "true"]) },
    { name: "exec box -- true, in a container", run: () => tangle("exec", box, "--", "true") },
  ]);
  await tangle("sandbox", "delete", "--force", box);
  yield atLeastTimesFaster(2, ours, theirs);
};
