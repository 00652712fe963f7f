// Fetches all that the tests against real daemons need, while there is still a network.
import { LINTERS_BIN, MISE_BIN, SEAWEEDFS_BIN } from "../paths.mjs";
import { ScriptError } from "../programs.mjs";
import { ensurePackages, setUp } from "../setup.mjs";
import { ensureCondaPackages } from "./conda.mjs";
import { ensureAcpAgents } from "./infra/acp-agents.mjs";
import { ensureBunRuntimes } from "./infra/bun-runtimes.mjs";
import { ensureHarbor } from "./infra/harbor.mjs";
import { ensureImages } from "./infra/images.mjs";
import { ensureKubernetes } from "./infra/kubernetes.mjs";
import { ensureLocalModel } from "./infra/local-model.mjs";
import { ensurePythonTools } from "./python.mjs";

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

export async function setUpInfra() {
  if (process.platform !== "linux" || process.getuid() !== 0) {
    throw new ScriptError("This starts its own dockerd, Podman, sshd and Kubernetes, so it must run as root on Linux.");
  }
  await setUp({ forTests: true });
  ensurePythonTools();
  ensurePackages(PACKAGES);
  await Promise.all([ensureAcpAgents(), ensureImages()]);
  await ensureKubernetes();
  ensureLocalModel();
  ensureBunRuntimes();
  ensureHarbor();
  ensureCondaPackages(MISE_BIN, ["mise"]);
  ensureCondaPackages(SEAWEEDFS_BIN, ["seaweedfs"]);
  ensureCondaPackages(LINTERS_BIN, ["shellcheck=0.11", "actionlint=1.7"]);
}
