// The programs that tests meet and that no image holds. It is a script, so that it can run while the images are made.
import { LINTERS_BIN, MISE_BIN, SEAWEEDFS_BIN } from "../../paths.mjs";
import { runAsScript } from "../../programs.mjs";
import { ensureCondaPackages } from "../conda.mjs";
import { ensureAcpAgents } from "./acp-agents.mjs";
import { ensureBunRuntimes } from "./bun-runtimes.mjs";
import { ensureHarbor } from "./harbor.mjs";
import { ensureLocalModel } from "./local-model.mjs";

await runAsScript(import.meta.url, async () => {
  const agents = ensureAcpAgents();
  ensureLocalModel();
  ensureBunRuntimes();
  ensureHarbor();
  ensureCondaPackages(MISE_BIN, ["mise"]);
  ensureCondaPackages(SEAWEEDFS_BIN, ["seaweedfs"]);
  ensureCondaPackages(LINTERS_BIN, ["shellcheck=0.11", "actionlint=1.7"]);
  await agents;
});
