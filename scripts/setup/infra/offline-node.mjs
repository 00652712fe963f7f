// Gives a root file system the toolchain's Node, with an npm that installs from its cache alone.
import { cpSync, existsSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { TOOLCHAIN_BIN } from "../../paths.mjs";
import { outputOf, run, runAside, withToolchain } from "../../programs.mjs";

/** It runs no install script that has not been allowed. */
export const NPM_PACKAGE = "npm@12.2.3";
const PREFIX = "/opt/node";
const NPM = `${PREFIX}/lib/node_modules/npm`;
const ROOT_CACHE = "/root/npm-cache";
const PROGRAMS = { node: `${PREFIX}/bin/node`, npm: `${NPM}/bin/npm-cli.js`, npx: `${NPM}/bin/npx-cli.js` };

const toolchainProgram = (name) => realpathSync(join(TOOLCHAIN_BIN, name));

/** Some builds of Node bring their own libraries, which they look for in ../lib. */
function copyLibraries(root, node) {
  for (const [, library] of outputOf(["ldd", node]).matchAll(/=> (\/.+) \(0x/g)) {
    if (!existsSync(join(root, library))) cpSync(realpathSync(library), join(root, PREFIX, "lib", basename(library)));
  }
}

export function addOfflineNode(root) {
  const node = toolchainProgram("node");
  cpSync(node, join(root, PROGRAMS.node));
  copyLibraries(root, node);
  const flags = ["--global", `--prefix=${join(root, PREFIX)}`, "--no-audit", "--no-fund", "--loglevel=error"];
  run(["npm", "install", ...flags, NPM_PACKAGE], { env: withToolchain() });
  for (const [name, path] of Object.entries(PROGRAMS)) symlinkSync(path, join(root, "usr/local/bin", name));
  // The cache is keyed by address, so the image must name the registry that filled it.
  const registry = outputOf(["npm", "config", "get", "registry"], { env: withToolchain() });
  const settings = ["prefix=/usr/local", "offline=true", "update-notifier=false", `registry=${registry}`];
  writeFileSync(join(root, "root/.npmrc"), `cache=${ROOT_CACHE}\n`);
  writeFileSync(join(root, NPM, "npmrc"), `${settings.join("\n")}\n`);
}

/** Fills a cache for root alone, which leaves every other user a writable one in their home. */
export function cacheNpmPackages(root, packages, scratch) {
  const folders = [`--prefix=${scratch}`, `--cache=${join(root, ROOT_CACHE)}`];
  const flags = ["--global", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error", "--logs-max=0"];
  return runAside(["npm", "install", ...folders, ...flags, ...packages], { env: withToolchain() });
}
