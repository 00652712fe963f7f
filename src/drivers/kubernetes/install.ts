// Learns what a pod's image is, and puts the guest in it.
import { createReadStream } from "node:fs";
import { TangleError } from "../../base/errors.ts";
import type { Preparation } from "../driver.ts";
import { imageEnvironment } from "../image.ts";
import { type LinuxPlatform, LOADERS, platformsOf } from "../linux-guest/platform.ts";
import { guestVersion, provideGzippedGuest } from "../linux-guest/provide.ts";
import type { Cluster } from "./cluster.ts";
import { run } from "./exec.ts";
import { inspectScript, installScript } from "./scripts.ts";

const ARCHITECTURES: Record<string, string> = { x86_64: "amd64", aarch64: "arm64" };
const UPLOAD_CHUNK_BYTES = 256 * 1024;
/** Set by the cluster or the shell, not by the image. */
const NOT_THE_IMAGES = /^(KUBERNETES_\w+|HOSTNAME|PWD|SHLVL|_)=/;

export interface ImageFacts {
  platform: LinuxPlatform;
  env: Record<string, string>;
  hasGuest: boolean;
}

export async function inspectImage(cluster: Cluster, pod: string, signal?: AbortSignal): Promise<ImageFacts> {
  const failure = "That image cannot be a sandbox";
  const script = inspectScript(await guestVersion());
  const output = await run(cluster, pod, { script, failure: "The sandbox's pod did not answer", signal });
  const [findings = "", ...variables] = output.split("\0");
  const [machine = "", ...found] = findings.split("\n");
  const candidates = platformsOf(ARCHITECTURES[machine] ?? machine);
  // Alpine may have a glibc loader too, for compatibility.
  if (found.includes("/etc/alpine-release")) candidates.reverse();
  const platform = candidates.find((one) => found.includes(LOADERS[one]));
  if (!platform || !found.includes("gzip")) {
    throw new TangleError("RUNTIME_UNAVAILABLE", failure, {
      cause: platform ? "it has no gzip" : `it has neither glibc nor musl for ${machine}`,
      nextStep: "Use an amd64 or arm64 Linux image that has a shell, gzip and git.",
    });
  }
  const env = imageEnvironment(variables.filter((pair) => pair && !NOT_THE_IMAGES.test(pair)));
  return { platform, env, hasGuest: found.includes("guest") };
}

/** Returns the image's environment. */
export async function installGuest(
  cluster: Cluster,
  pod: string,
  { home, caller, signal }: Pick<Preparation, "home" | "caller"> & { signal?: AbortSignal },
): Promise<Record<string, string>> {
  const { platform, env, hasGuest } = await inspectImage(cluster, pod, signal);
  if (hasGuest) return env;
  const packed = await provideGzippedGuest(platform, home, caller);
  await run(cluster, pod, {
    script: installScript(await guestVersion()),
    stdin: createReadStream(packed, { highWaterMark: UPLOAD_CHUNK_BYTES }),
    failure: "The guest could not be copied into the sandbox's pod",
    signal,
  });
  return env;
}
