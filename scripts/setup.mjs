// Fetches all that the tests, the demo and the benchmark need. It runs before any package is installed.
import { ROOT, SAMPLE, SNIPPET_PACKAGES } from "./paths.mjs";
import { runAsScript } from "./programs.mjs";
import { ensureNode } from "./setup/node.mjs";
import { ensureBun, ensureNpmPackages } from "./setup/npm-packages.mjs";
import { ensurePackages } from "./setup/system-packages.mjs";
import { linkToolchain, TOOLCHAIN_PACKAGE } from "./setup/toolchain.mjs";

export { ensurePackages };

/** socat and ripgrep are for `srt`, which the benchmark compares against. */
const LINUX_PACKAGES = ["bubblewrap", "util-linux", "iproute2", "curl", "socat", "ripgrep", "openssl"];

/** Tests drive agents' own interfaces and the shells in tmux, and our pages in Chromium. They plot with matplotlib, install with BusyBox, and run real git filters. */
const TEST_PACKAGES = ["tmux", "chromium", "python3-matplotlib", "busybox", "zsh", "fish", "git-crypt", "git-lfs"];

export async function setUp({ forTests = false } = {}) {
  // What may need the user comes before the long downloads.
  if (process.platform === "linux") ensurePackages([...LINUX_PACKAGES, ...(forTests ? TEST_PACKAGES : [])]);
  const node = ensureNode();
  await Promise.all([ROOT, TOOLCHAIN_PACKAGE, SAMPLE, ...(forTests ? [SNIPPET_PACKAGES] : [])].map(ensureNpmPackages));
  linkToolchain({ node, bun: ensureBun() });
}

await runAsScript(import.meta.url, () => setUp({ forTests: true }));
