import { existsSync, mkdirSync, readdirSync, watch } from "node:fs";
import { join } from "node:path";
import type { Daemon } from "../infra/support/daemons.ts";
import { remainsOf } from "../infra/support/docker-world.ts";
import { until, type World } from "../support/world.ts";
import { processesOf, readProc } from "./processes.ts";

const namesIn = (folder: string) => (existsSync(folder) ? readdirSync(folder) : []);

const controlGroupsOf = (sandboxId: string) =>
  readProc("self", "cgroup")
    .split("\n")
    .map((line) => line.split(":"))
    .map(([, controller = "", own = ""]) => join("/sys/fs/cgroup", controller, own, `tangle-${sandboxId}`));

const stopEngine = (world: World) =>
  until(async () => (await world.tangle(["engine", "stop"])).exitCode === 0, "the engine's work to end");

/** Notes each sandbox as it is made, since other worlds' control groups lie beside this one's. */
export function watchForLeaks(world: World, daemon?: Daemon) {
  const sandboxes = join(world.tangleHome, "sandboxes");
  const ids = new Set<string>();
  mkdirSync(sandboxes, { recursive: true });
  const watcher = watch(sandboxes, (_event, id) => id && ids.add(id));

  const leftovers = () => [
    ...processesOf(world).map(({ pid, command }) => `process ${pid} ${command.slice(0, 100)}`),
    ...readProc("self", "mounts")
      .split("\n")
      .filter((mount) => mount.includes(world.folder)),
    ...[...ids].flatMap(controlGroupsOf).filter(existsSync),
    ...[sandboxes, join(world.tangleHome, "tmp")].flatMap((folder) => namesIn(folder).map((one) => join(folder, one))),
  ];

  return {
    /** What is left once the user has deleted their work and the engine has exited. */
    async find() {
      await stopEngine(world);
      // Some things are tidied as an engine starts.
      await world.ok(["sandbox", "list"]);
      await stopEngine(world);
      await until(() => processesOf(world).length === 0).catch(() => {});
      const onDaemon = daemon ? await remainsOf(daemon) : [];
      return [...leftovers(), ...onDaemon.filter((name) => [...ids].some((id) => name.includes(id)))];
    },
    [Symbol.dispose]: () => watcher.close(),
  };
}
