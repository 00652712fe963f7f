// The kubernetes runtime on a real two-node cluster, in a namespace that enforces the restricted Pod Security level.
import { afterAll, beforeAll, describe, expect, test } from "bun:test";
import { driverContract } from "../drivers/contract.ts";
import { isolationContract } from "../drivers/isolation.ts";
import { limitsContract } from "../drivers/limits.ts";
import { accessTests } from "./kubernetes/access.ts";
import { lossTests } from "./kubernetes/losses.ts";
import { podTests } from "./kubernetes/pods.ts";
import { serverTests } from "./kubernetes/server.ts";
import { workTests } from "./kubernetes/work.ts";
import { type Cluster, startCluster } from "./support/cluster.ts";
import { clusterWorld } from "./support/cluster-world.ts";
import { IS_WHOLE } from "./support/whole.ts";

let cluster: Cluster;
beforeAll(async () => {
  cluster = await startCluster();
});
afterAll(() => cluster[Symbol.asyncDispose]());

driverContract("driver", () => clusterWorld(cluster));
isolationContract("driver", () => clusterWorld(cluster));
if (IS_WHOLE) limitsContract("driver", () => clusterWorld(cluster));
describe("access", () => accessTests(() => cluster));
describe("pods", () => podTests(() => cluster));
describe("losses", () => lossTests(() => cluster));
describe("work", () => workTests(() => cluster));
describe("a team's server", () => serverTests(() => cluster));

test("after all of that, no pod is left", async () => {
  expect((await cluster.pods()).map(({ metadata }) => metadata.name)).toEqual([]);
});
