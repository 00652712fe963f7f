export { BUN_RUNTIMES, imageArchive, KUBERNETES_BIN, LINTERS_BIN } from "../../../scripts/paths.mjs";

/** Debian's programs alone: /usr/local may hold another version of the docker client. */
export const DEBIAN_PATH = "/usr/sbin:/usr/bin:/sbin:/bin";
