// One scratch control group in every hierarchy, for daemons to make theirs in.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmdirSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

const rowsOf = (path, separator) =>
  readFileSync(path, "utf8")
    .trim()
    .split("\n")
    .map((line) => line.split(separator));

function hierarchies() {
  const memberships = rowsOf("/proc/self/cgroup", ":");
  return rowsOf("/proc/self/mountinfo", " ").flatMap((fields) => {
    const [root, mountPoint] = fields.slice(3);
    const [type, , options] = fields.slice(fields.indexOf("-") + 1);
    // In version 2, a group that holds processes, as ours does, cannot give its children limits.
    if (type === "cgroup2") return [{ mountPoint, parent: mountPoint, isUnified: true }];
    if (type !== "cgroup") return [];
    const [, , own] = memberships.find(([, controllers]) => options.split(",").includes(controllers.split(",")[0]));
    return [{ mountPoint, parent: join(mountPoint, relative(root, own)), isUnified: false }];
  });
}

/** Where the groups called `name` go. Making them is a separate step, so that a failure halfway can be undone. */
export const planControlGroups = (name) =>
  hierarchies().map((hierarchy) => ({ ...hierarchy, path: join(hierarchy.parent, name) }));

export function makeControlGroup({ parent, path, isUnified }) {
  mkdirSync(path);
  if (isUnified || !existsSync(join(path, "cpuset.cpus"))) return;
  // A new cpuset is empty and takes no process.
  for (const file of ["cpuset.cpus", "cpuset.mems"]) writeFileSync(join(path, file), readFileSync(join(parent, file)));
}

function removeWithChildren(path) {
  for (const entry of readdirSync(path, { withFileTypes: true })) {
    if (entry.isDirectory()) removeWithChildren(join(path, entry.name));
  }
  rmdirSync(path);
}

/** Waits for killed processes to leave the group. */
export async function removeControlGroup({ path }) {
  for (const giveUpAt = Date.now() + 30_000; existsSync(path); ) {
    try {
      removeWithChildren(path);
    } catch (error) {
      // A daemon that is still dying may remove a child first.
      if (!["EBUSY", "ENOENT"].includes(error.code) || Date.now() > giveUpAt) throw error;
      await sleep(50);
    }
  }
}
