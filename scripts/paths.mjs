import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = dirname(dirname(fileURLToPath(import.meta.url)));
export const CACHE = join(ROOT, ".cache");
/** Links to the pinned Node, Bun and agents. */
export const TOOLCHAIN_BIN = join(CACHE, "toolchain/bin");
/** The small repository that the demo and the benchmark work on. */
export const SAMPLE = join(ROOT, "demo/samples/build-times");
/** The SDKs that the snippets of `agent connect` are run with. */
export const SNIPPET_PACKAGES = join(ROOT, "test/mcp/fixtures");
/** Jest and Vitest, which checks are tried with. */
export const RUNNER_PACKAGES = join(ROOT, "test/checks/fixtures");
/** GitHub's published descriptions of its API. */
export const FORGE_PACKAGES = join(ROOT, "test/forge/fixtures");
/** `gh` and `glab`. */
export const FORGE_BIN = join(CACHE, "forge/bin");
export const SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/** What `npm run test:infra` downloads and builds. */
export const INFRA_CACHE = join(CACHE, "infra");
/** A `BUN_INSTALL_CACHE_DIR` that lets Bun compile for other platforms with no network. */
export const BUN_RUNTIMES = join(INFRA_CACHE, "bun");
export const KUBERNETES_BIN = join(INFRA_CACHE, "kubernetes/bin");
export const PYTHON_BIN = join(CACHE, "python/bin");
/** Harbor's `harbor`, and the `python` that has its modules. */
export const HARBOR_BIN = join(CACHE, "harbor/bin");
/** Links to the agents that are driven over the Agent Client Protocol. */
export const ACP_BIN = join(INFRA_CACHE, "acp/bin");
export const LLAMA_BIN = join(INFRA_CACHE, "llama/bin");
export const LOCAL_MODEL = join(INFRA_CACHE, "smollm2-135m.gguf");
export const MISE_BIN = join(INFRA_CACHE, "mise/bin");
export const SEAWEEDFS_BIN = join(INFRA_CACHE, "seaweedfs/bin");
export const LINTERS_BIN = join(INFRA_CACHE, "linters/bin");
export const imageArchive = (name) => join(INFRA_CACHE, `${name}.tar`);
/** The programs that only the benchmark compares against. */
export const RIVALS = join(ROOT, "bench/rivals");
