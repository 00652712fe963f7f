// Fetches all that the tests against real daemons need, while there is still a network.
import { runAside, ScriptError } from "../programs.mjs";
import { setUp } from "../setup.mjs";
import { ensureImages } from "./infra/images.mjs";
import { ensureKubernetes } from "./infra/kubernetes.mjs";
import { ensurePythonTools } from "./python.mjs";
import { installPackages, missingPackages } from "./system-packages.mjs";

const PACKAGES = [
  "docker.io",
  "containerd",
  "runc",
  "podman",
  "catatonit",
  "openssh-server",
  "debootstrap",
  "containernetworking-plugins",
  "iptables",
];

async function setUpDaemons() {
  ensurePythonTools();
  installPackages(missingPackages(PACKAGES));
  await ensureImages();
  await ensureKubernetes();
}

export async function setUpInfra() {
  if (process.platform !== "linux" || process.getuid() !== 0) {
    throw new ScriptError("This starts its own dockerd, Podman, sshd and Kubernetes, so it must run as root on Linux.");
  }
  await setUp({ forTests: true });
  const counterparts = runAside([process.execPath, "scripts/setup/infra/counterparts.mjs"]);
  await Promise.all([counterparts, setUpDaemons()]);
}
