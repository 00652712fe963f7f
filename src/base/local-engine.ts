// What the client and the local engine must agree on before they can talk.
import { statSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { version } from "../../package.json";

export const VERSION: string = version;

/** Sent with each request to the local engine, which steps down for another build when it has no work. */
export const BUILD_HEADER = "x-tangle-build";
/** Base64 of the JSON of `callerEnv()`. Sent only to the local engine, which holds it in memory. */
export const CALLER_HEADER = "x-tangle-caller";

export type CallerEnv = Readonly<Record<string, string | undefined>>;

const CALLER_NAMES =
  /^(PATH|HOME|LANG|LANGUAGE|LC_\w+|TZ|SSH_AUTH_SOCK|GIT_SSH\w*|GIT_SSL_\w+|XDG_\w+|DBUS_SESSION_BUS_ADDRESS|(WAYLAND_)?DISPLAY|TANGLE_(ROUTER_URL|API_KEY|RUNTIME|BASE_IMAGE|SECRET_STORE)|BUN_INSTALL(_CACHE_DIR)?|DOCKER_\w+|CONTAINER_HOST|KUBECONFIG|KUBERNETES_SERVICE_(HOST|PORT)|(AWS|AZURE|CLOUDSDK)_\w+|GOOGLE_APPLICATION_CREDENTIALS|CLAUDE_CONFIG_DIR|CLAUDE_CODE_(OAUTH_TOKEN|USE_\w+|SKIP_\w+_AUTH|SUBAGENT_MODEL|MAX_OUTPUT_TOKENS)|CLOUD_ML_REGION|(GEMINI|GOOGLE)_API_KEY|(GEMINI|COPILOT)_MODEL|GOOGLE_(GEMINI_BASE_URL|CLOUD_PROJECT|GENAI_USE_\w+)|(CODEX|KIMI_CODE|HERMES)_HOME|(PI|PRIME_AGENT)_CODING_AGENT_DIR|AMP_API_KEY|(ANTHROPIC|OPENAI)_\w+|(HTTPS?|ALL|NO)_PROXY|(https?|all|no)_proxy|NODE_EXTRA_CA_CERTS|SSL_CERT_FILE|(PYENV|RBENV)_ROOT|(RUSTUP|VOLTA|JAVA)_HOME|(ASDF|MISE)_DATA_DIR|UV_PYTHON_INSTALL_DIR|PYTHONUSERBASE|PLAYWRIGHT_BROWSERS_PATH|PUPPETEER_CACHE_DIR)$/;
/** What package managers read of their registries and certificates. */
const REGISTRY_NAMES =
  /^(p?npm_config_(registry|userconfig)|NPM_CONFIG_(REGISTRY|USERCONFIG)|(COREPACK_NPM|YARN|BUN_CONFIG)_REGISTRY|YARN_NPM_REGISTRY_SERVER|PIP_((EXTRA_)?INDEX_URL|TRUSTED_HOST|CERT|CONFIG_FILE)|UV_(INDEX\w*|DEFAULT_INDEX|EXTRA_INDEX_URL|CONFIG_FILE)|CARGO_(HOME|HTTP_CAINFO|REGISTRIES_\w+_(TOKEN|INDEX))|GO(PROXY|SUMDB|NOSUMDB|NOPROXY|PRIVATE|INSECURE)|(REQUESTS|CURL)_CA_BUNDLE|NETRC)$/;

/** The part of the environment that the engine needs, plus the key variables that the config names. */
export function callerEnv(env: CallerEnv, keyNames: readonly string[]): CallerEnv {
  const isNeeded = (name: string): boolean =>
    CALLER_NAMES.test(name) || REGISTRY_NAMES.test(name) || keyNames.includes(name);
  return Object.fromEntries(Object.entries(env).filter(([name]) => isNeeded(name)));
}

export function tangleHome(env: CallerEnv = process.env): string {
  return resolve(env.TANGLE_HOME || join(env.HOME || homedir(), ".tangle"));
}

/** A socket's path may be 104 bytes on macOS, so a deep home keeps its socket in a private folder under /tmp. */
export function engineSocket(home: string): string {
  const beside = join(home, "engine.sock");
  if (Buffer.byteLength(beside) <= 100) return beside;
  return `/tmp/tangle-${process.getuid?.()}/${Bun.hash(home).toString(36)}.sock`;
}

/** How long an engine rests before it tidies up or exits. */
export const ENGINE_IDLE_MS: number = Number(process.env.TANGLE_ENGINE_IDLE_MS) || 60_000;

export const engineLog = (home: string): string => join(home, "engine.log");

export const isCompiled: boolean = Bun.main.startsWith("/$bunfs/");

/** The command line that starts this same program, in one of its `internal` roles. */
export function selfCommand(role: "engine" | "guest" | "hooks" | "compile-guest" | "schema"): string[] {
  if (isCompiled) return [process.execPath, "internal", role];
  const main = resolve(import.meta.dir, "../main.ts");
  return [process.execPath, "--no-env-file", "--config=/dev/null", main, "internal", role];
}

export function buildId(): string {
  const { size, mtimeMs } = statSync(process.execPath);
  return `${VERSION}+${Bun.hash(`${size}:${mtimeMs}`).toString(36)}`;
}

/** Where the diffs and transcripts of a measurement's replays are kept. */
export const measurementFolder = (home: string, id: string): string => join(home, "measurements", id);
