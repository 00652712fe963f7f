// The programs of a Kubernetes cluster, and the images that its nodes load, since they can pull none.
import {
  copyFileSync,
  existsSync,
  linkSync,
  mkdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { imageArchive, KUBERNETES_BIN, SYSTEM_PATH, TOOLCHAIN_BIN } from "../../paths.mjs";
import { findProgram, outputOf, run, ScriptError } from "../../programs.mjs";
import { ensureArchive } from "./images.mjs";

/** Later versions drop control groups v1 and Debian's containerd. */
const PACKAGES = ["kubernetes-server=1.34", "etcd"];

function ensurePrograms() {
  const prefix = dirname(KUBERNETES_BIN);
  const stamp = join(prefix, PACKAGES.join(" "));
  if (existsSync(stamp)) return;
  if (!findProgram("micromamba")) {
    throw new ScriptError("The test cluster comes from conda-forge. Install micromamba, and run this again.");
  }
  console.error("Installing Kubernetes in .cache/infra");
  const downloads = `${prefix}-downloads`;
  rmSync(prefix, { recursive: true, force: true });
  try {
    const flags = ["--yes", "--quiet", "--override-channels", "--channel=conda-forge", `--root-prefix=${downloads}`];
    // It lists each environment in the home folder.
    run(["micromamba", "create", ...flags, `--prefix=${prefix}`, ...PACKAGES], {
      env: { ...process.env, HOME: downloads },
    });
    writeFileSync(stamp, "");
  } finally {
    rmSync(downloads, { recursive: true, force: true });
  }
}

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

export function ensureKubernetes() {
  ensurePrograms();
  const tools = readFileSync(`${imageArchive("tools")}.json`, "utf8");
  ensureArchive("cluster", { tools, claudeBytes: statSync(join(TOOLCHAIN_BIN, "claude")).size }, fillImages);
}
