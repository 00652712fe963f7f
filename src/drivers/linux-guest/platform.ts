import { existsSync } from "node:fs";

export const LINUX_PLATFORMS = ["linux-x64", "linux-x64-musl", "linux-arm64", "linux-arm64-musl"] as const;
export type LinuxPlatform = (typeof LINUX_PLATFORMS)[number];

/** The dynamic loader that a platform's programs need, which is also how to tell the platform of an image. */
export const LOADERS: Record<LinuxPlatform, string> = {
  "linux-x64": "/lib64/ld-linux-x86-64.so.2",
  "linux-x64-musl": "/lib/ld-musl-x86_64.so.1",
  "linux-arm64": "/lib/ld-linux-aarch64.so.1",
  "linux-arm64-musl": "/lib/ld-musl-aarch64.so.1",
};

export const ALPINE_MARK = "/etc/alpine-release";

/** An architecture's platforms, its own libc first: Debian may have musl's loader too, and Alpine may have glibc's. */
export function platformsOf(architecture: string, isAlpine = false): LinuxPlatform[] {
  const name = architecture === "amd64" ? "x64" : architecture;
  const platforms = LINUX_PLATFORMS.filter((platform) => platform.split("-")[1] === name);
  return isAlpine ? platforms.reverse() : platforms;
}

/** This machine's, unless it is not Linux. */
export function hostPlatform(): LinuxPlatform | undefined {
  if (process.platform !== "linux") return undefined;
  const [glibc, musl] = platformsOf(process.arch);
  return existsSync(ALPINE_MARK) || (glibc && !existsSync(LOADERS[glibc])) ? musl : glibc;
}
