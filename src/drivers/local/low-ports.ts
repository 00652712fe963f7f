import LOW_PORTS from "./low-ports.pl" with { type: "text" };

const SETNS = process.arch === "arm64" ? 268 : 308;

/** It works while the guest starts. If it fails, the sandbox has no ports below 1024, and so no DNS. */
export async function openLowPorts(bubblewrapPid: number): Promise<void> {
  const perl = Bun.which("perl", { PATH: "/usr/bin:/bin" });
  if (!perl) return;
  const argv = [perl, "-e", LOW_PORTS, `${SETNS}`, `${bubblewrapPid}`];
  await Bun.spawn(argv, { env: {}, stdio: ["ignore", "ignore", "ignore"] }).exited;
}
