// Fetches all that the tests, the demo and the benchmark need. It runs before any package is installed.
import { FORGE_BIN, FORGE_PACKAGES, ROOT, RUNNER_PACKAGES, SAMPLE, SNIPPET_PACKAGES } from "./paths.mjs";
import { runAsScript } from "./programs.mjs";
import { ensureCondaPackages } from "./setup/conda.mjs";
import { ensureNode } from "./setup/node.mjs";
import { ensureBun, ensureNpmPackages } from "./setup/npm-packages.mjs";
import { installPackages, missingPackages } from "./setup/system-packages.mjs";
import { linkToolchain, TOOLCHAIN_PACKAGE } from "./setup/toolchain.mjs";

/** socat and ripgrep are for `srt`, which the benchmark compares against. */
const LINUX_PACKAGES = ["bubblewrap", "util-linux", "iproute2", "curl", "socat", "ripgrep", "openssl"];

/** Tests drive agents' own interfaces and the shells in tmux, and our pages in Chromium. They plot with matplotlib, install with BusyBox, and run real git filters. */
const TEST_PACKAGES = [
  "tmux",
  "chromium",
  "python3-matplotlib",
  "busybox",
  "zsh",
  "fish",
  "git-crypt",
  "git-lfs",
  "jq",
  "python3-prometheus-client",
  "openssh-client",
  "openssh-server",
  "rsync",
];

/** What a project may need beside it, or be installed with. */
const PROJECT_PACKAGES = ["postgresql", "redis-server", "python3-venv"];

/** The runners whose reports a check reads. Maven works offline on Debian's own repository of plugins. */
const TEST_RUNNERS = [
  ...["python3-pytest", "golang-go", "cargo", "cmake", "make", "gcc", "libc6-dev", "default-jdk-headless", "maven"],
  ...["junit4", "libsurefire-java", "libmaven-compiler-plugin-java", "libmaven-resources-plugin-java"],
];

export async function setUp({ forTests = false } = {}) {
  const wanted = [...LINUX_PACKAGES, ...(forTests ? [...TEST_PACKAGES, ...TEST_RUNNERS, ...PROJECT_PACKAGES] : [])];
  // What may need the user comes before the long downloads.
  const missing = process.platform === "linux" ? missingPackages(wanted) : [];
  const node = ensureNode();
  const folders = [
    ROOT,
    TOOLCHAIN_PACKAGE,
    SAMPLE,
    ...(forTests ? [SNIPPET_PACKAGES, RUNNER_PACKAGES, FORGE_PACKAGES] : []),
  ];
  const downloads = Promise.all(folders.map(ensureNpmPackages));
  installPackages(missing);
  if (forTests) ensureCondaPackages(FORGE_BIN, ["gh=2", "glab=1"]);
  await downloads;
  linkToolchain({ node, bun: ensureBun() });
}

await runAsScript(import.meta.url, () => setUp({ forTests: true }));
