import { createWorld, type World } from "../../support/world.ts";
import { type Cluster, IMAGE, kubeconfigOf } from "./cluster.ts";

export const base64 = (text: string) => Buffer.from(text).toString("base64");

/** Replaces the user's settings. The requests are small, so that two small nodes hold every test's sandboxes. */
export function configure(world: World, settings: object = {}) {
  const kubernetes = { image: IMAGE, requests: { cpu: "10m", memory: "32Mi" }, ...settings };
  world.write(".tangle", { "config.json": JSON.stringify({ kubernetes }) });
}

/** A user whose runtime is kubernetes, with the documented role and nothing more. */
export function clusterWorld({ ca, token }: Cluster): World {
  const world = createWorld({ env: { TANGLE_RUNTIME: "kubernetes", KUBECONFIG: undefined } });
  world.write(".kube", { config: kubeconfigOf({ "certificate-authority-data": base64(ca) }, { token }) });
  configure(world);
  return world;
}
