// Runs the user's own `git`, `gh` or `glab`, on this machine, with their environment and logins.
import { TangleError } from "../base/errors.ts";

export interface Place {
  cwd: string;
  signal?: AbortSignal;
}

export interface Ran {
  exitCode: number;
  stdout: string;
  stderr: string;
}

export type Api = <Reply>(method: "GET" | "POST" | "PATCH" | "PUT", path: string, body?: object) => Promise<Reply>;

const PAGE_SIZE = 100;
const MAX_PAGES = 20;
const HOME_PAGES = { gh: "https://cli.github.com", glab: "https://gitlab.com/gitlab-org/cli" };
const ALLOW_COLOURS = "--allow-escape-sequences";
const NO_EXTRAS = {
  NO_COLOR: "1",
  CLICOLOR_FORCE: "",
  GH_FORCE_TTY: "",
  GH_NO_UPDATE_NOTIFIER: "1",
  GH_DEBUG: "",
  GLAB_CHECK_UPDATE: "false",
};

export async function runTool({ cwd, signal }: Place, argv: string[], input?: string): Promise<Ran> {
  const stdin = input === undefined ? "ignore" : Buffer.from(input);
  const child = Bun.spawn(argv, { cwd, signal, env: { ...process.env, ...NO_EXTRAS }, stdio: [stdin, "pipe", "pipe"] });
  const [exitCode, stdout, stderr] = await Promise.all([child.exited, child.stdout.text(), child.stderr.text()]);
  signal?.throwIfAborted();
  return { exitCode, stdout, stderr: stderr.trim() };
}

function failure(tool: keyof typeof HOME_PAGES, host: string, { exitCode, stdout, stderr }: Ran): TangleError {
  const status = Number(/HTTP (\d{3})/.exec(stderr)?.[1]) || undefined;
  if (exitCode === 4 || status === 401)
    return new TangleError("UNAUTHORIZED", `${tool} is not logged in to ${host}`, {
      fix: `${tool} auth login --hostname ${host}`,
    });
  const cause = [stderr, status && status !== 404 && stdout].filter(Boolean).join(" ").slice(0, 1000);
  const code =
    status === 404 ? "NOT_FOUND" : status === 403 ? "FORBIDDEN" : status && status < 500 ? "CONFLICT" : "NETWORK_ERROR";
  return new TangleError(
    code,
    status ? `${host} refused the request` : `${tool} could not get an answer from ${host}`,
    { cause },
  );
}

/** A body goes as JSON on stdin, so no text is ever an argument. A reply that is not JSON comes as text. */
export function apiOf(tool: keyof typeof HOME_PAGES, host: string, place: Place): Api {
  if (!Bun.which(tool, { PATH: process.env.PATH })) {
    const nextStep = `Install it from ${HOME_PAGES[tool]}, and run \`${tool} auth login\`.`;
    throw new TangleError("RUNTIME_UNAVAILABLE", `${tool} is not installed`, {
      cause: `it is the way to ${host}`,
      nextStep,
    });
  }
  return async (method, path, body) => {
    const sending = body ? ["--header=Content-Type: application/json", "--input=-"] : [];
    const argv = [tool, "api", `--hostname=${host}`, `--method=${method}`, ...sending, path];
    let ran = await runTool(place, argv, body && JSON.stringify(body));
    // A newer gh prints a coloured log only when asked, and an older one does not know the flag.
    if (method === "GET" && ran.stderr.includes(ALLOW_COLOURS)) ran = await runTool(place, [...argv, ALLOW_COLOURS]);
    if (ran.exitCode !== 0) throw failure(tool, host, ran);
    return /\/(logs|trace)$/.test(path) ? ran.stdout : JSON.parse(ran.stdout);
  };
}

/** `field` names the list, where the reply is not one itself. */
export async function allPages<Item>(api: Api, path: string, field?: string): Promise<Item[]> {
  const items: Item[] = [];
  for (let page = 1; page <= MAX_PAGES && items.length === (page - 1) * PAGE_SIZE; page++) {
    const reply = await api<never>("GET", `${path}${path.includes("?") ? "&" : "?"}per_page=${PAGE_SIZE}&page=${page}`);
    items.push(...((field ? reply[field] : reply) as Item[]));
  }
  return items;
}
