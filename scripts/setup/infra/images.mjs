// The root file systems that tests import as images, since they can pull none.
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { INFRA_CACHE, imageArchive, PYTHON_BIN, TOOLCHAIN_BIN } from "../../paths.mjs";
import { outputOf, run, versionOf } from "../../programs.mjs";
import { bootstrapDebian, cacheDebianPackages, unpackPackages } from "./debian.mjs";
import { addOfflineNode, cacheNpmPackages, NPM_PACKAGE } from "./offline-node.mjs";

const TOOLS = [
  "procps",
  "git",
  "curl",
  "ca-certificates",
  "python3",
  "python3-venv",
  "ripgrep",
  "openssh-server",
  "rsync",
];

/** What the default image installs, with the toolchains that the tests ask of it. */
function pinnedPackages() {
  const script = `import { AGENT_PACKAGES } from "./src/base/names.ts";
    import { packagesOf, TOOLCHAINS } from "./src/drivers/docker/toolchains.ts";
    const { DEBIAN, PYPI } = packagesOf(["compiler", "Python", "uv", "Cargo"]);
    const npm = [...Object.values(AGENT_PACKAGES), TOOLCHAINS.pnpm.npm];
    console.log(JSON.stringify({ npm, debian: DEBIAN.split(" "), pypi: PYPI.split(" ") }));`;
  return JSON.parse(outputOf([join(TOOLCHAIN_BIN, "bun"), "--eval", script]));
}

function cacheWheels(root, packages) {
  run([join(PYTHON_BIN, "pip"), "download", "-qq", `--dest=${join(root, "root/wheels")}`, ...packages]);
  mkdirSync(join(root, "root/.pip"));
  writeFileSync(join(root, "root/.pip/pip.conf"), "[global]\nno-index = true\nfind-links = /root/wheels\n");
}

const ensureTools = () => ensureArchive("tools", { packages: TOOLS }, (root) => bootstrapDebian(root, TOOLS));

async function fillBase(root, { npm, debian, pypi }, scratch) {
  await Promise.all([cacheNpmPackages(root, npm, scratch), ensureTools()]);
  run(["tar", "--extract", "--numeric-owner", "--file", imageArchive("tools"), "--directory", root]);
  addOfflineNode(root);
  cacheDebianPackages(root, debian);
  cacheWheels(root, pypi);
}

function fillMusl(root, { packages }, scratch) {
  unpackPackages(root, packages, scratch);
  for (const folder of ["bin", "etc", "root", "tmp"]) mkdirSync(join(root, folder), { recursive: true });
  run(["chmod", "1777", join(root, "tmp")]);
  const busybox = ["/bin/busybox", "/usr/bin/busybox"].find((path) => existsSync(join(root, path)));
  const applets = outputOf([join(root, busybox), "--list"]).split("\n");
  for (const applet of applets.filter((name) => name !== "busybox")) symlinkSync(busybox, join(root, "bin", applet));
  writeFileSync(join(root, "etc/passwd"), "root:x:0:0:root:/root:/bin/sh\n");
  writeFileSync(join(root, "etc/group"), "root:x:0:\n");
}

/** Builds the archive, unless the one in the cache was made from the same `recipe`. */
export async function ensureArchive(name, recipe, fill) {
  const archive = imageArchive(name);
  const stamp = `${archive}.json`;
  if (existsSync(archive) && existsSync(stamp) && readFileSync(stamp, "utf8") === JSON.stringify(recipe)) return;
  console.error(`Making the ${name} image in .cache/infra`);
  mkdirSync(INFRA_CACHE, { recursive: true });
  const folder = mkdtempSync(join(INFRA_CACHE, `${name}-`));
  const [root, scratch, unfinished] = ["root", "scratch", "image.tar"].map((entry) => join(folder, entry));
  try {
    for (const path of [root, scratch]) mkdirSync(path);
    await fill(root, recipe, scratch);
    run(["tar", "--create", "--numeric-owner", "--exclude=./dev/*", "--file", unfinished, "--directory", root, "."]);
    renameSync(unfinished, archive);
    writeFileSync(stamp, JSON.stringify(recipe));
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export async function ensureImages() {
  const node = versionOf(join(TOOLCHAIN_BIN, "node"));
  // First, so that the agents are downloaded while the tools image, which it builds on, is made.
  await ensureArchive("base", { packages: TOOLS, node, client: NPM_PACKAGE, ...pinnedPackages() }, fillBase);
  // A base that was already in the cache has not made it.
  await ensureTools();
  await ensureArchive("musl", { packages: ["musl", "busybox-static"] }, fillMusl);
}
