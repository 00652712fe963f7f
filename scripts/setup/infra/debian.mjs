// Fills a root file system from the mirror that this machine's apt uses.
import { mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { INFRA_CACHE, SYSTEM_PATH } from "../../paths.mjs";
import { outputOf, run, ScriptError } from "../../programs.mjs";

const DOWNLOADS = join(INFRA_CACHE, "debs");
const UNUSED_FOLDERS = ["usr/share/doc", "usr/share/locale", "usr/share/man", "var/cache/apt", "var/lib/apt/lists"];

const quietly = () => ({ env: { ...process.env, PATH: SYSTEM_PATH }, stdio: ["ignore", "ignore", 2] });

function configuredMirror() {
  const release = outputOf(["sh", "-c", '. /etc/os-release && echo "$VERSION_CODENAME"']);
  const query = ["apt-get", "indextargets", "--format", "$(REPO_URI)", `Release: ${release}`, "Label: Debian"];
  const find = () => outputOf(query).split("\n")[0];
  if (!find()) run(["apt-get", "update", "-qq"]);
  const url = find();
  if (!url) throw new ScriptError(`The test images are made from Debian, but apt has no Debian mirror for ${release}.`);
  return { release, url };
}

export function bootstrapDebian(root, packages) {
  const { release, url } = configuredMirror();
  mkdirSync(DOWNLOADS, { recursive: true });
  const flags = ["--variant=minbase", `--include=${packages.join(",")}`, `--cache-dir=${DOWNLOADS}`];
  // debootstrap mounts /proc and /sys in the target, which must not outlive it.
  run(["unshare", "--mount", "debootstrap", ...flags, release, root, url], quietly());
  for (const folder of UNUSED_FOLDERS) {
    for (const entry of readdirSync(join(root, folder))) rmSync(join(root, folder, entry), { recursive: true });
  }
}

/** Leaves the lists and the archives in the root's own apt folders, from which it installs with no network. */
export function cacheDebianPackages(root, packages) {
  const options = [`Dir=${root}`, `Dir::State::status=${root}/var/lib/dpkg/status`, "APT::Sandbox::User=root"];
  const apt = ["apt-get", "-qq", ...options.flatMap((option) => ["-o", option])];
  for (const folder of ["var/lib/apt/lists/partial", "var/cache/apt/archives/partial"])
    mkdirSync(join(root, folder), { recursive: true });
  run([...apt, "update"], quietly());
  run([...apt, "install", "--download-only", "--no-install-recommends", ...packages], quietly());
  writeFileSync(
    join(root, "etc/apt/apt.conf.d/offline"),
    'Acquire::Retries "0";\nDPkg::Options:: "--force-unsafe-io";\n',
  );
}

/** Unpacks these packages alone: no dependencies and no install scripts. */
export function unpackPackages(root, packages, scratch) {
  configuredMirror();
  run(["apt-get", "download", "-qq", "-o", "APT::Sandbox::User=root", ...packages], { ...quietly(), cwd: scratch });
  for (const file of readdirSync(scratch)) run(["dpkg-deb", "--extract", join(scratch, file), root]);
}
