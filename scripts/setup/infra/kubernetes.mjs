// The programs of a Kubernetes cluster, and the images that its nodes load, since they can pull none.
import { copyFileSync, linkSync, mkdirSync, readFileSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { imageArchive, KUBERNETES_BIN, SYSTEM_PATH, TOOLCHAIN_BIN } from "../../paths.mjs";
import { findProgram, outputOf, run } from "../../programs.mjs";
import { ensureCondaPackages } from "../conda.mjs";
import { ensureArchive } from "./images.mjs";

/** Later versions drop control groups v1 and Debian's containerd. */
const PACKAGES = ["kubernetes-server=1.34", "kubernetes-client=1.34", "etcd"];

/** Fills `root` as `docker save` would. */
function fillImages(root, _recipe, scratch) {
  const layerOf = (name, program) => {
    mkdirSync(join(scratch, name, "usr/local/bin"), { recursive: true });
    copyFileSync(realpathSync(program), join(scratch, name, "usr/local/bin", name));
    run(["tar", "--create", "--file", join(root, `${name}.tar`), "--directory", join(scratch, name), "usr"]);
  };
  layerOf("pause", findProgram("catatonit", SYSTEM_PATH));
  layerOf("claude", join(TOOLCHAIN_BIN, "claude"));
  linkSync(imageArchive("tools"), join(root, "tools.tar"));
  const digestOf = (layer) => `sha256:${outputOf(["sha256sum", join(root, layer)]).split(" ")[0]}`;
  const images = {
    pause: { Layers: ["pause.tar"], Entrypoint: ["/usr/local/bin/pause", "-P"] },
    agent: { Layers: ["tools.tar", "claude.tar"] },
  };
  const manifest = Object.entries(images).map(([name, { Layers, Entrypoint }]) => {
    const config = {
      os: "linux",
      architecture: process.arch === "x64" ? "amd64" : process.arch,
      config: { Entrypoint, Env: [`PATH=${SYSTEM_PATH}`, "FROM_IMAGE=yes"] },
      rootfs: { type: "layers", diff_ids: Layers.map(digestOf) },
    };
    writeFileSync(join(root, `${name}.json`), JSON.stringify(config));
    return { Config: `${name}.json`, RepoTags: [`localhost/tangle-test-${name}:1`], Layers };
  });
  writeFileSync(join(root, "manifest.json"), JSON.stringify(manifest));
}

export async function ensureKubernetes() {
  ensureCondaPackages(KUBERNETES_BIN, PACKAGES);
  const tools = readFileSync(`${imageArchive("tools")}.json`, "utf8");
  await ensureArchive("cluster", { tools, claudeBytes: statSync(join(TOOLCHAIN_BIN, "claude")).size }, fillImages);
}
